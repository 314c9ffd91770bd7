vec4 px_softplus(vec4 x) {
    return max(x, 0.0) + px_log1p(exp(-abs(x)));
}
