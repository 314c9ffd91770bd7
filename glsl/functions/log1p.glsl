vec4 px_log1p(vec4 x) {
    return px_log_sum(1.0 + x, x);
}
