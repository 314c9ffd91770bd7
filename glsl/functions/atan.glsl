// The Taylor series around the nearest of 0, pi / 4 and pi / 2. The built-in may keep only five digits.
vec4 px_atan(vec4 x) {
    vec4 size = abs(x);
    bvec4 middle = greaterThan(size, vec4(0.41421356)), far = greaterThan(size, vec4(2.41421356));
    vec4 t = mix(mix(size, (size - 1.0) / (size + 1.0), middle), -1.0 / size, far);
    vec4 q = t * t;
    vec4 tail = 1.0 / 9.0 - q * (1.0 / 11.0 - q * (1.0 / 13.0 - q * (1.0 / 15.0)));
    vec4 series = t - t * q * (1.0 / 3.0 - q * (1.0 / 5.0 - q * (1.0 / 7.0 - q * tail)));
    return sign(x) * (0.78539816 * (vec4(middle) + vec4(far)) + series);
}
