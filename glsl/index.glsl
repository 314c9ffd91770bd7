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

// Indexing a vector by a variable may send it through memory.
float lane(vec4 v, int i) {
    return i < 2 ? (i == 0 ? v.x : v.y) : (i == 2 ? v.z : v.w);
}

int lane(ivec4 v, int i) {
    return i < 2 ? (i == 0 ? v.x : v.y) : (i == 2 ? v.z : v.w);
}
