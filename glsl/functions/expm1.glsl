// exp(x) - 1 cancels near zero, where the Taylor series takes over.
vec4 px_expm1(vec4 x) {
    vec4 tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x * (1.0 / 5040.0)));
    vec4 series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * tail));
    return mix(exp(x) - 1.0, series, lessThan(abs(x), vec4(0.35)));
}
