// Drawn to a float16 texture. In x, a driver that rounds stores a number above 1, and one that truncates stores 1.
// In y, one that saturates stores 65,504 in place of infinity.
out vec4 O;

void main() {
    O = vec4(1.0 + 0.75 / 1024.0, 70000.0, 0.0, 0.0);
}
