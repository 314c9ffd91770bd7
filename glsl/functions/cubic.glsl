// Keys' cubic convolution kernel, for distances up to 2.
vec4 px_cubic(vec4 d, float a) {
    vec4 near = (a + 2.0) * d * d - d - 1.0, far = a * (d - 2.0) * (d - 2.0);
    return (d - 1.0) * mix(near, far, greaterThan(d, vec4(1.0)));
}
