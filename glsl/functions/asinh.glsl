vec4 px_asinh(vec4 x) {
    vec4 size = abs(x);
    vec4 small = px_log1p(size + size * size / (1.0 + sqrt(1.0 + size * size)));
    return sign(x) * mix(small, log(size) + 0.69314718, greaterThan(size, vec4(1e4)));
}
