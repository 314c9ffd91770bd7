// Winograd's F(2, 3) along one axis: planes 0 to 3 are inputs 0 - 2, 1 + 2, 2 - 1 and 1 - 3.
// Each is halved, so that it cannot overflow float16 where the inputs do not. The weights make up for that.
vec4 px_to_plane(int plane, vec4 first, vec4 second) {
    return 0.5 * first + (plane == 1 ? 0.5 : -0.5) * second;
}
