// Reads a picture out of a host's texture, which may hold it among others, flipped or turned.

uniform sampler2D PICTURE;  // on unit 0

// In texels: the picture's top left corner, then the steps to the next pixel on the right and to the one below.
uniform vec4 AREA[2];

vec4 pixel(int x, int y) {
    vec2 texel = AREA[0].xy + (float(x) + 0.5) * AREA[1].xy + (float(y) + 0.5) * AREA[1].zw;
    return texelFetch(PICTURE, ivec2(texel), 0);
}

// Fetching from an sRGB texture gives linear light, but models expect the values as they are stored.
vec4 encoded(vec4 light) {
    vec3 curve = 1.055 * pow(light.rgb, vec3(1.0 / 2.4)) - 0.055;
    return vec4(mix(12.92 * light.rgb, curve, step(0.0031308, light.rgb)), light.a);
}
