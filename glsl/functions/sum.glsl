vec4 px_sum(vec4 a, vec4 b) {
    return a + b;
}

ivec4 px_sum(ivec4 a, ivec4 b) {
    return a + b;
}
