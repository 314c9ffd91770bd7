vec4 px_acosh(vec4 x) {
    vec4 excess = x - 1.0;
    vec4 small = px_log1p(excess + px_sqrt(excess) * sqrt(x + 1.0));
    return mix(small, log(x) + 0.69314718, greaterThan(x, vec4(1e4)));
}
