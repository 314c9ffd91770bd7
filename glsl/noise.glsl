// What a kernel's check reads. Float16 holds these values exactly, and neighbours in any direction differ.
vec4 noise_in(int layer) {
    ivec2 at = ivec2(gl_FragCoord.xy);
    ivec4 k = (at.x * 37 + at.y * 1013 + layer * 4 + ivec4(0, 1, 2, 3)) & 8191;  // masks, since small GPUs divide slowly
    return vec4((((k * k >> 4) + k * 97) & 511) - 256) / 256.0;
}
