// Compilers turn a plain compare and select into min, which drops a NaN.
vec4 px_min(vec4 a, vec4 b) {
    return px_keep_nan(a, px_keep_nan(b, min(a, b)));
}

ivec4 px_min(ivec4 a, ivec4 b) {
    return min(a, b);
}
