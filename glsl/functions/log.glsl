vec4 px_log(vec4 x) {
    return px_log_sum(x, x - 1.0);
}
