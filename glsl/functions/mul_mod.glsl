// x * y mod m, for x and y below m, and m below 2^26. The estimate of the quotient is within 32, so the rest fits.
uvec4 px_mul_mod(uvec4 x, uvec4 y, uvec4 m) {
    uvec4 quotient = uvec4(vec4(x) * vec4(y) / vec4(m));
    return (x * y - (quotient - 32u) * m) % m;
}
