// sin(x + quarters * pi / 2). The built-in is accurate only to 2^-11, and only within pi of zero.
float px_sine(float x, int quarters) {
    if (isnan(x) || isinf(x)) return NAN;
    float t = x;
    if (abs(x) > 0.78) {
        quarters += int(sign(x)) * px_quadrant(abs(x), t);
        t *= sign(x);
    }
    float q = t * t;
    float sine = t - t * q * (1.0 / 6.0 - q * (1.0 / 120.0 - q * (1.0 / 5040.0 - q / 362880.0)));
    float cosine = 1.0 - q * (0.5 - q * (1.0 / 24.0 - q * (1.0 / 720.0 - q / 40320.0)));
    float y = (quarters & 1) == 0 ? sine : cosine;
    return (quarters & 2) == 0 ? y : -y;
}

vec4 px_sine(vec4 x, int quarters) {
    return vec4(px_sine(x.x, quarters), px_sine(x.y, quarters), px_sine(x.z, quarters), px_sine(x.w, quarters));
}
