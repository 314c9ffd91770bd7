// log(sum), given also sum - 1. The hardware's error is absolute, so near 1 the series of 2 atanh(s) takes over.
vec4 px_log_sum(vec4 sum, vec4 excess) {
    vec4 s = excess / (2.0 + excess);
    vec4 q = s * s;
    vec4 series = s * (2.0 + q * (2.0 / 3.0 + q * (2.0 / 5.0 + q * (2.0 / 7.0 + q * (2.0 / 9.0)))));
    vec4 y = mix(log(sum), series, lessThan(abs(excess), vec4(0.33)));
    y = mix(y, vec4(-INF), equal(sum, vec4(0.0)));
    return px_keep_nan(sum, mix(y, vec4(NAN), lessThan(sum, vec4(0.0))));
}
