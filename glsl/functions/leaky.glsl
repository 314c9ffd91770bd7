vec4 px_leaky(vec4 x, vec4 slope) {
    return mix(x, x * slope, lessThan(x, vec4(0.0)));
}

ivec4 px_leaky(ivec4 x, ivec4 slope) {
    return max(x, 0) + min(x, 0) * slope;
}
