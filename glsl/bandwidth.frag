// One texel in, one texel out: as fast as the GPU can move a tensor.
uniform sampler2DArray T0;
out vec4 O;

void main() {
    O = texelFetch(T0, ivec3(gl_FragCoord.xy, 0), 0);
}
