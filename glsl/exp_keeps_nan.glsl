// GLSL does not say what exp makes of NaN, and on ANGLE it is infinity.
#define exp(x) mix(exp(x), (x), isnan(x))
#define exp2(x) mix(exp2(x), (x), isnan(x))
