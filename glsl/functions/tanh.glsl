// The built-in overflows on some drivers and cancels near zero on others.
vec4 px_tanh(vec4 x) {
    vec4 grown = px_expm1(2.0 * abs(x));
    return px_keep_nan(x, sign(x) * mix(grown / (grown + 2.0), vec4(1.0), greaterThan(abs(x), vec4(9.0))));
}
