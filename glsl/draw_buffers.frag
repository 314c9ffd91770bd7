// Each layer of the target gets its own number, counted from 1.
#ifdef GL_ES
layout(location = 0)
#endif
out ivec4 O[$layers];

void main() {
    $assignments
}
