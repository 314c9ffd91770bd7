// The four fragments of a 2x2 square each hold a share of four sums, one for each of them, row by row.
// Each gets the total of its own. A derivative is the second fragment's value less the first's,
// so it adds the two, exactly, once the first has changed its sign.
vec4 px_quad_sum(vec4 a, vec4 b, vec4 c, vec4 d) {
    bvec2 second = bvec2(ivec2(gl_FragCoord.xy) & 1);
    vec2 turn = vec2(second) * 2.0 - 1.0;
    a = dFdx(a * turn.x);
    b = dFdx(b * turn.x);
    c = dFdx(c * turn.x);
    d = dFdx(d * turn.x);
    vec4 first_row = dFdy(mix(a, b, bvec4(second.x)) * turn.y);
    vec4 second_row = dFdy(mix(c, d, bvec4(second.x)) * turn.y);
    return mix(first_row, second_row, bvec4(second.y));
}
