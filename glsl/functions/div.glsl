// The quotient rounded to nearest. The hardware's may be 2.5 ulp off, which a Floor or a Round would magnify.
// The remainder that corrects it is found in integers, where no compiler reorders it. It is small, so they may wrap.
vec4 px_div(vec4 a, vec4 b) {
    vec4 shrink = mix(vec4(1.0), vec4(0.125), greaterThan(abs(b), vec4(1e37)));  // or 1 / b would underflow
    vec4 rough = (a * shrink) / (b * shrink);
    vec4 quotient = abs(rough), divisor = abs(b);
    vec4 quotient_scale = px_whole_scale(quotient), divisor_scale = px_whole_scale(divisor);
    vec4 whole_divisor = divisor * divisor_scale;
    uvec4 dividend = uvec4(abs(a) * divisor_scale * quotient_scale / 1048576.0) << 20;
    ivec4 remainder = ivec4(dividend - uvec4(quotient * quotient_scale) * uvec4(whole_divisor));
    vec4 corrected = rough + sign(rough) * vec4(remainder) / whole_divisor / quotient_scale;
    ivec4 ordinary = ivec4(greaterThan(min(quotient, divisor), vec4(1e-10)))
        & ivec4(lessThan(max(quotient, divisor), vec4(1e14))) & ivec4(not(isnan(rough)));
    return px_select(ordinary, corrected, rough);
}

// Rounds toward zero, and gives 0 for a zero divisor. GLSL defines / only for operands that are not negative.
ivec4 px_div(ivec4 a, ivec4 b) {
    return sign(a) * sign(b) * ivec4(uvec4(abs(a)) / max(uvec4(abs(b)), 1u));
}
