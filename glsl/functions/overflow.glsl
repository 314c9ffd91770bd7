// What float16 cannot hold becomes infinite, as IEEE 754 has it. Many drivers would store a plausible 65,504.
vec4 px_overflow(vec4 x) {
    return mix(x, x * INF, greaterThanEqual(abs(x), vec4(65520.0)));
}
