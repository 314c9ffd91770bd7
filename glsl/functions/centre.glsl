// A texel's centre, to sample at. llvmpipe does that nearly twice as fast as it fetches.
vec3 px_centre(int x, int y, int layer, vec2 scale) {
    return vec3((vec2(x, y) + 0.5) * scale, layer);
}
