// Writes a positive, normal x as a whole number between 2^23 and 2^25, or a hair over, times 2^exponent.
uvec4 px_digits(vec4 x, out vec4 exponent) {
    bvec4 tiny = lessThan(x, vec4(1e-20));  // whose scale would overflow
    vec4 raised = mix(x, x * 4294967296.0, tiny);
    exponent = floor(log2(raised)) - 24.0 - 32.0 * vec4(tiny);
    return uvec4(raised * px_whole_scale(raised));
}
