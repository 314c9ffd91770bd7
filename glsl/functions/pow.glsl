// C's pow. GLSL's is undefined unless the base is positive, and inexact even for 2^3.
vec4 px_pow(vec4 x, vec4 y) {
    vec4 size = abs(x);
    vec4 power = mix(exp(y * px_log(size)), vec4(1.0), equal(size, vec4(1.0)));

    ivec4 count = ivec4(min(abs(y), 127.0));
    vec4 product = px_whole_power(mix(size, 1.0 / size, lessThan(y, vec4(0.0))), count);
    power = mix(power, product, equal(vec4(count), abs(y)));

    vec4 of_negative = mix(power, -power, equal(fract(0.5 * y), vec4(0.5)));
    of_negative = px_select(ivec4(notEqual(floor(y), y)) & ivec4(not(isinf(x))), vec4(NAN), of_negative);
    return mix(power, of_negative, lessThan(x, vec4(0.0)));
}

// A negative power is the fraction rounded toward zero.
ivec4 px_pow(ivec4 x, ivec4 y) {
    ivec4 base = x, n = abs(y);
    ivec4 product = px_whole_power(base, n) * px_whole_power(base, n) * px_whole_power(base, n);
    product *= px_whole_power(base, n) * px_whole_power(base, n) * px_whole_power(base, n);
    product *= px_whole_power(base, n) * px_whole_power(base, n);
    return px_select(ivec4(lessThan(y, ivec4(0))) & ivec4(notEqual(abs(x), ivec4(1))), ivec4(0), product);
}
