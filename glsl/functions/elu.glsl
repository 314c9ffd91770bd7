vec4 px_elu(vec4 x, vec4 alpha) {
    return mix(x, alpha * px_expm1(x), lessThan(x, vec4(0.0)));
}
