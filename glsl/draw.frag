// The frame of every draw. A fragment computes one texel for each layer of its target.

// Sizes and scalars are uniforms, so that one program serves many shapes and constants.
// Infinity and NaN are too: GLSL has no portable way to write them, and compilers fold what they can see.
uniform ivec4 I[$integers];
uniform vec4 F[$floats];
#define INF (F[0].x)
#define NAN (F[0].y)
#define ONE (F[0].z)

$declarations

#ifdef GL_ES
layout(location = 0)
#endif
out $output_type O[$layers];

$functions

void main() {
$body
}
