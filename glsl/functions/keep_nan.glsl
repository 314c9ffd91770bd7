// NaN where x is, else the result. For built-in functions that drop a NaN.
vec4 px_keep_nan(vec4 x, vec4 result) {
    return mix(result, x, isnan(x));
}
