// Unlike clamp, this is defined when low > high: the result is high.
vec4 px_clip(vec4 x, vec4 low, vec4 high) {
    return px_keep_nan(x, min(max(x, low), high));
}
