// What a kernel's check reads. Float16 holds these values exactly, and neighbours in any direction differ.
vec4 noise_in(int layer) {
    ivec2 at = ivec2(gl_FragCoord.xy);
    ivec4 k = (at.x * 37 + at.y * 1013 + layer * 4 + ivec4(0, 1, 2, 3)) % 8191;
    return vec4((k * k % 8191 * 523 + k * 97) % 513 - 256) / 256.0;
}
