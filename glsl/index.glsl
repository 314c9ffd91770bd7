// Index arithmetic, for every draw.

bool inside(int i, int size) {
    return uint(i) < uint(size);
}

// Integer division by a uniform is slow everywhere. For quotients below 2^22 this estimate is off by one at most.
int divide(int i, int by, float reciprocal) {
    int quotient = int(float(i) * reciprocal);
    int rest = i - quotient * by;
    return quotient + int(rest >= by) - int(rest < 0);
}

// Mirror about the first and the last position, without repeating them.
int mirror(int i, int last) {
    return last - abs(last - abs(i));
}

// Indexing a vector by a variable may send it through memory, and ANGLE takes minutes over many nested `?:`.
float lane(vec4 v, int i) {
    vec2 pair = mix(v.zw, v.xy, bvec2(i < 2));
    return mix(pair.y, pair.x, (i & 1) == 0);
}

int lane(ivec4 v, int i) {
    ivec4 kept = v & -ivec4(equal(ivec4(i), ivec4(0, 1, 2, 3)));
    return kept.x | kept.y | kept.z | kept.w;
}
