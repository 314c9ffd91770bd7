vec4 px_sinh(vec4 x) {
    vec4 grown = px_expm1(abs(x));
    vec4 small = 0.5 * (grown + grown / (grown + 1.0));
    return sign(x) * mix(px_cosh(x), small, lessThan(abs(x), vec4(9.0)));
}
