// Splits an angle of at least 0.5 into whole quarter turns and a rest within pi / 4 (Payne and Hanek's method).
// The angle is a whole number times a power of two, so only 64 bits of 1 / (2 pi) decide the fraction of a turn.
int px_quadrant(float angle, out float rest) {
    const uint BITS[7] = uint[7](0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u);
    float exponent = floor(log2(angle));
    uint whole = uint(angle * exp2(24.0 - exponent));
    int first = int(exponent) + 8, word = first >> 5, bit = first & 31;
    uint high = (BITS[word] << bit) | (BITS[word + 1] >> 1 >> (31 - bit));
    uint low = (BITS[word + 1] << bit) | (BITS[word + 2] >> 1 >> (31 - bit));

    // whole * high.low, in units of 2^-32 turns. Whole turns fall off the top.
    float carry = (float(whole) * float(low & 0xffffu) / 65536.0 + float((whole & 0xffffu) * (low >> 16))) / 65536.0;
    uint turn = whole * high + (whole >> 16) * (low >> 16) + uint(carry) + 0x20000000u;
    rest = (float(int(turn & 0x3fffffffu) - 0x20000000) + fract(carry)) * 1.46291808e-9;
    return int(turn >> 30);
}
