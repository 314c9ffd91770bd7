// Splits an angle of at least 0.5 into whole quarter turns and a rest within pi / 4 (Payne and Hanek's method).
// The angle is a whole number times a power of two, so only 64 bits of 1 / (2 pi) decide the fraction of a turn.
ivec4 px_quadrant(vec4 angle, out vec4 rest) {
    vec4 exponent;
    uvec4 whole = px_digits(angle, exponent);
    ivec4 first = ivec4(exponent) + 32, word = first >> 5, bit = first & 31;
    uvec4 middle = px_turn_bits(word + 1);
    uvec4 high = (px_turn_bits(word) << bit) | (middle >> 1 >> (31 - bit));
    uvec4 low = (middle << bit) | (px_turn_bits(word + 2) >> 1 >> (31 - bit));

    // whole * high.low, in units of 2^-32 turns. Whole turns fall off the top.
    vec4 carry = (vec4(whole) * vec4(low & 0xffffu) / 65536.0 + vec4((whole & 0xffffu) * (low >> 16))) / 65536.0;
    uvec4 turn = whole * high + (whole >> 16) * (low >> 16) + uvec4(carry) + 0x20000000u;
    rest = (vec4(ivec4(turn & 0x3fffffffu) - 0x20000000) + fract(carry)) * 1.46291808e-9;
    return ivec4(turn >> 30);
}
