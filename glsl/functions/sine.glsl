// sin(x + quarters * pi / 2). The built-in is accurate only to 2^-11, and only within pi of zero.
vec4 px_sine(vec4 x, int quarters) {
    vec4 rest;
    ivec4 turned = px_quadrant(max(abs(x), 0.5), rest);
    bvec4 large = greaterThan(abs(x), vec4(0.78));
    ivec4 quadrant = quarters + ivec4(large) * ivec4(sign(x)) * turned;
    vec4 t = mix(x, sign(x) * rest, large), q = t * t;
    vec4 sine = t - t * q * (1.0 / 6.0 - q * (1.0 / 120.0 - q * (1.0 / 5040.0 - q / 362880.0)));
    vec4 cosine = 1.0 - q * (0.5 - q * (1.0 / 24.0 - q * (1.0 / 720.0 - q / 40320.0)));
    vec4 y = px_select(quadrant & 1, cosine, sine);
    return mix(px_select(quadrant & 2, -y, y), vec4(NAN), isinf(x));
}
