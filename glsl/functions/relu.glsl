// The bound is the smallest normal float: compilers turn a comparison with zero into max, which drops a NaN.
vec4 px_relu(vec4 x) {
    return mix(x, vec4(0.0), lessThan(x, vec4(1.17549435e-38)));
}
