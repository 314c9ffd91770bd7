// Draws a picture into a host's texture or window. The draw's body fetches the pixels from the tensor's layout.

// The area's top left corner and the picture's pixels for each texel; then the directions right and down.
uniform vec4 AREA[2];

// Where this fragment lies in the picture. The middle of the first pixel is at 0.5.
vec2 position() {
    vec2 offset = gl_FragCoord.xy - AREA[0].xy;
    return vec2(dot(offset, AREA[1].xy), dot(offset, AREA[1].zw)) * AREA[0].zw;
}

// For an area of another size: the column and row before this fragment, and those after it.
ivec4 neighbours(int width, int height) {
    ivec2 before = ivec2(floor(position() - 0.5));
    return clamp(ivec4(before, before + 1), ivec4(0), ivec2(width, height).xyxy - 1);
}

vec4 blend(vec4 top_left, vec4 top_right, vec4 bottom_left, vec4 bottom_right) {
    vec2 share = fract(position() - 0.5);
    return mix(mix(top_left, top_right, share.x), mix(bottom_left, bottom_right, share.x), share.y);
}

// For a texture of one or two channels: brightness, then alpha.
vec4 grey(vec4 colour) {
    return vec4(dot(colour.rgb, vec3(0.299, 0.587, 0.114)), colour.a, 0.0, 1.0);
}
