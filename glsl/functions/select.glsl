// Takes a where the condition holds and b elsewhere. What is not chosen may be NaN.
vec4 px_select(ivec4 condition, vec4 a, vec4 b) {
    return mix(b, a, bvec4(condition));
}

ivec4 px_select(ivec4 condition, ivec4 a, ivec4 b) {
    return b ^ ((a ^ b) & -ivec4(bvec4(condition)));
}
