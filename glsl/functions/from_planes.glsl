// The way back from px_to_plane: outputs 0 and 1 are planes 0 + (1 + 2) and 1 - (2 + 3).
vec4 px_from_planes(int odd, vec4 first, vec4 second, vec4 third) {
    return first + (odd == 0 ? 1.0 : -1.0) * (second + third);
}
