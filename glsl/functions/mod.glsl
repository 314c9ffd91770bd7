// The remainder with the divisor's sign.
vec4 px_mod(vec4 a, vec4 b) {
    vec4 rest = px_fmod(a, b);
    return mix(rest, rest + b, lessThan(sign(rest) * sign(b), vec4(0.0)));
}

ivec4 px_mod(ivec4 a, ivec4 b) {
    ivec4 rest = px_fmod(a, b);
    return rest + b * ivec4(lessThan(sign(rest) * sign(b), ivec4(0)));
}
