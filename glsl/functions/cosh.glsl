vec4 px_cosh(vec4 x) {
    vec4 half_grown = exp2(abs(x) * 1.44269504 - 1.0);  // halved first, so that it overflows no earlier than cosh
    return half_grown + 0.25 / half_grown;
}
