// The power of two that turns a positive, normal x into a whole number between 2^23 and 2^26.
vec4 px_whole_scale(vec4 x) {
    return exp2(24.0 - floor(log2(x)));
}
