// Reads a tensor in any packed layout, in NumPy's order. It does what `Packed.locate` does, with uniforms throughout.

uniform ${prefix}sampler2DArray T0;
uniform ivec4 ILAYOUT[5];
#define MARGIN (ILAYOUT[0].x)
#define ROW (ILAYOUT[0].y)       // texels in a row of the target
#define LAST (ILAYOUT[0].z)      // element
#define AFTER (ILAYOUT[0].w)     // elements from one channel to the next
#define BLOCK (ILAYOUT[1].xyz)   // slices, height and width
#define CHANNELS (ILAYOUT[1].w)
#define QUAD (ILAYOUT[2].xyz)
#define SIDE (ILAYOUT[2].w)      // of a quad, in texels
#define SIZE (ILAYOUT[3].xy)     // height and width
#define CELLS (ILAYOUT[3].zw)    // rows and columns of blocks
#define TILE (ILAYOUT[4].xy)     // width and height
#define ACROSS (ILAYOUT[4].z)

int ravel(ivec3 at, ivec3 size) {
    return (at.x * size.y + at.y) * size.z + at.z;
}

// Divides `rest` in place, and gives the remainder. Signed division is twice as long, and spills on small GPUs.
int take(inout int rest, int by) {
    int whole = rest;
    rest = int(uint(whole) / uint(by));
    return whole - rest * by;
}

ivec3 take(inout ivec3 rest, ivec3 by) {
    return ivec3(take(rest.x, by.x), take(rest.y, by.y), take(rest.z, by.z));
}

${prefix}vec4 element(int rest) {
    int after = take(rest, AFTER), channel = take(rest, CHANNELS);
    rest = rest * AFTER + after;
    int x = take(rest, SIZE.y), y = take(rest, SIZE.x);
    ivec3 cell = ivec3(channel >> 2, y, x);
    int layer = ravel(take(cell, BLOCK), BLOCK);
    int member = ravel(cell & (QUAD - 1), QUAD);  // its sides are 1, 2 or 4
    cell >>= QUAD >> 1;
    int row = (rest * CELLS.x + cell.y) * CELLS.y + cell.z, column = take(row, TILE.x), tile = take(cell.x, ACROSS);
    ivec2 xy = MARGIN + (ivec2(tile, cell.x) * TILE + ivec2(column, row)) * SIDE + ivec2(member & 1, member >> 1);
    return ${prefix}vec4(texelFetch(T0, ivec3(xy, layer), 0)[channel & 3]);
}

// The compiler cannot see that the loop has four steps. Unrolled, its divisions crash the Raspberry Pi's.
${prefix}vec4 elements() {
    ivec2 xy = ivec2(gl_FragCoord.xy) - MARGIN;
    ${prefix}vec4 values = ${prefix}vec4(0);
    for (int lane = 0; lane < 4 * sign(ROW); lane++) {
        values = ${prefix}vec4(values.yzw, element(min(4 * (xy.y * ROW + xy.x) + lane, LAST)).x);
    }
    return values;
}
