// Which inputs are px_to_plane's first and second.
ivec2 px_plane_inputs(int plane) {
    return ivec2(plane == 3 ? 1 : plane, plane == 2 ? 1 : max(plane, 2));
}
