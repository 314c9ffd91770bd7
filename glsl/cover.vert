// One triangle that covers the viewport. Two would shade the pixels along their shared edge twice.
// Its corners are an attribute: without one, a compatibility profile need not draw at all.
in vec2 corner;

void main() {
    gl_Position = vec4(corner, 0.0, 1.0);
}
