// A count outside 0 to 31 leaves only the sign. GLSL leaves it undefined.
ivec4 px_shift_right(ivec4 x, ivec4 count) {
    return x >> px_select(count & ~31, ivec4(31), count);
}
