// Compilers turn a plain compare and select into max, which drops a NaN.
vec4 px_max(vec4 a, vec4 b) {
    return px_keep_nan(a, px_keep_nan(b, max(a, b)));
}

ivec4 px_max(ivec4 a, ivec4 b) {
    return max(a, b);
}
