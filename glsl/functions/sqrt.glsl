// The hardware may miss the root of a perfect square by a bit, which a Floor would turn into a whole unit.
vec4 px_sqrt(vec4 x) {
    vec4 root = sqrt(x);
    vec4 whole = roundEven(root);
    return mix(mix(root, whole, equal(whole * whole, x)), vec4(NAN), lessThan(x, vec4(0.0)));
}
