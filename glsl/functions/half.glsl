// Rounds to the nearest float16. The logarithm errs only next to a power of two, where either spacing gives that power.
vec4 px_half(vec4 x) {
    ivec4 exponent = ivec4(floor(log2(clamp(abs(x), 6.2e-5, 65000.0))));
    vec4 steps = roundEven(x * (vec4(ivec4(1) << (15 - exponent)) / 32.0));
    vec4 rounded = steps * (vec4(ivec4(1) << (exponent + 14)) / 16777216.0);
    return mix(rounded, x * INF, greaterThanEqual(abs(x), vec4(65520.0)));
}
