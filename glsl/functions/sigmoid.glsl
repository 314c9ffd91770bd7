vec4 px_sigmoid(vec4 x) {
    return 1.0 / (1.0 + exp(-x));
}
