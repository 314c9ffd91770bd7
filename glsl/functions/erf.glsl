// The fit of ERF_FIT in pixelops/ops/special.py.
vec4 px_erf(vec4 x) {
    vec4 near = px_clip(x, vec4(-4.5), vec4(4.5));
    vec4 q = near * near;
    vec4 tail = -6.19119997e-4 + q * (8.74143406e-5 + q * (-5.63641765e-6 + q * 1.40270892e-7));
    return px_tanh(near * (1.12837923 + q * (0.10276947 + q * (-1.92686241e-4 + q * tail))));
}
