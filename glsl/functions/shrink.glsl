vec4 px_shrink(vec4 x, vec4 bias, vec4 threshold) {
    return mix(mix(vec4(0.0), x - bias, greaterThan(x, threshold)), x + bias, lessThan(x, -threshold));
}
