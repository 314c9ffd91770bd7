vec4 px_prod(vec4 a, vec4 b) {
    return a * b;
}

ivec4 px_prod(ivec4 a, ivec4 b) {
    return a * b;
}
