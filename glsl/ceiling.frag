// Nothing but multiply-adds, in eight independent chains: as much arithmetic as the GPU can do.
uniform vec4 C;
out vec4 O;

#define HALF(a, b, c, d) a = a * k + C; b = b * k + C; c = c * k + C; d = d * k + C;
#define STEP HALF(a0, a1, a2, a3) HALF(a4, a5, a6, a7)
#define FOUR STEP STEP STEP STEP

// 16 turns of 16 steps, each on 8 vectors of 4 lanes.
void main() {
    vec4 k = gl_FragCoord.xyxy * vec4(1e-4, 2e-4, 3e-4, 4e-4);
    vec4 a0 = k, a1 = k + 1.0, a2 = k + 2.0, a3 = k + 3.0, a4 = k + 4.0, a5 = k + 5.0, a6 = k + 6.0, a7 = k + 7.0;
    for (int turn = 0; turn < 16; turn++) {
        FOUR FOUR FOUR FOUR
    }
    O = a0 + a1 + a2 + a3 + a4 + a5 + a6 + a7;
}
