// Drawn to a float16 texture: a driver that rounds stores a number above 1, and one that truncates stores 1.
out vec4 O;

void main() {
    O = vec4(1.0 + 0.75 / 1024.0);
}
