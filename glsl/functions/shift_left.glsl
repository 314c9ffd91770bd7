// A count outside 0 to 31 shifts everything out. GLSL leaves it undefined.
ivec4 px_shift_left(ivec4 x, ivec4 count) {
    return px_select(count & ~31, ivec4(0), x << (count & 31));
}
