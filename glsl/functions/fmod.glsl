// The exact remainder with the dividend's sign; a - trunc(a / b) * b loses the low digits.
// In units of the divisor's last bit, the dividend is a whole number times 2^gap, and each is reduced apart.
vec4 px_fmod(vec4 a, vec4 b) {
    vec4 high, low;
    uvec4 whole = px_digits(abs(a), high), m = max(px_digits(abs(b), low), 1u);
    uvec4 gap = uvec4(clamp(high - low, 0.0, 255.0)), power = (uvec4(1u) << (gap >> 3)) % m;
    power = (px_mul_mod(power, power, m) << ((gap >> 2) & 1u)) % m;
    power = (px_mul_mod(power, power, m) << ((gap >> 1) & 1u)) % m;
    power = (px_mul_mod(power, power, m) << (gap & 1u)) % m;
    vec4 rest = sign(a) * vec4(px_mul_mod(whole % m, power, m)) * exp2(max(low, -126.0));
    rest = mix(rest, rest * exp2(low + 126.0), lessThan(low, vec4(-126.0)));

    ivec4 invalid = ivec4(isnan(a)) | ivec4(isnan(b)) | ivec4(isinf(a)) | ivec4(equal(b, vec4(0.0)));
    return px_select(invalid, vec4(NAN), mix(rest, a, lessThan(abs(a), abs(b))));
}

ivec4 px_fmod(ivec4 a, ivec4 b) {
    return sign(a) * ivec4(uvec4(abs(a)) % max(uvec4(abs(b)), 1u));
}
