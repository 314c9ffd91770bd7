// Bits 32 * word - 31 to 32 * word after the point of 1 / (2 pi).
uvec4 px_turn_bits(ivec4 word) {
    return uvec4(equal(word, ivec4(1))) * 0x28be60dbu + uvec4(equal(word, ivec4(2))) * 0x9391054au
        + uvec4(equal(word, ivec4(3))) * 0x7f09d5f4u + uvec4(equal(word, ivec4(4))) * 0x7d4d3770u
        + uvec4(equal(word, ivec4(5))) * 0x36d8a566u + uvec4(equal(word, ivec4(6))) * 0x4f10e410u;
}
