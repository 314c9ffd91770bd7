// The exact remainder with the dividend's sign, by long division: a - trunc(a / b) * b loses the low digits.
float px_fmod(float a, float b) {
    float rest = abs(a), divisor = abs(b);
    if (isnan(a) || isnan(b) || isinf(a) || divisor < 1.17549435e-38) return NAN;
    if (rest < divisor) return a;
    float part = divisor;
    while (part <= rest * 0.5) part *= 2.0;
    for (; part >= divisor; part *= 0.5) {
        if (rest >= part) rest -= part;
    }
    return a < 0.0 ? -rest : rest;
}

vec4 px_fmod(vec4 a, vec4 b) {
    return vec4(px_fmod(a.x, b.x), px_fmod(a.y, b.y), px_fmod(a.z, b.z), px_fmod(a.w, b.w));
}

ivec4 px_fmod(ivec4 a, ivec4 b) {
    return sign(a) * ivec4(uvec4(abs(a)) % max(uvec4(abs(b)), 1u));
}
