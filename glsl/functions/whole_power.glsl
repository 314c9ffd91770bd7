// x to a power under 128, by squaring. Spelled out: Mesa takes minutes over a shader with dozens of inlined loops.
vec4 px_whole_power(vec4 x, ivec4 n) {
    vec4 x2 = x * x, x4 = x2 * x2, x8 = x4 * x4, x16 = x8 * x8, x32 = x16 * x16, one = vec4(1.0);
    return px_select(n & 1, x, one) * px_select(n & 2, x2, one) * px_select(n & 4, x4, one)
        * px_select(n & 8, x8, one) * px_select(n & 16, x16, one) * px_select(n & 32, x32, one)
        * px_select(n & 64, x32 * x32, one);
}

// x to the power of the low four bits of n, which it shifts out, raising x to match.
ivec4 px_whole_power(inout ivec4 x, inout ivec4 n) {
    ivec4 x2 = x * x, x4 = x2 * x2, x8 = x4 * x4, one = ivec4(1);
    ivec4 low = px_select(n & 1, x, one) * px_select(n & 2, x2, one);
    ivec4 high = px_select(n & 4, x4, one) * px_select(n & 8, x8, one);
    x = x8 * x8;
    n >>= 4;
    return low * high;
}
