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

${prefix}vec4 element(int number) {
    int channel = number / AFTER % CHANNELS;
    int place = number / AFTER / CHANNELS * AFTER + number % AFTER, line = place / SIZE.y;
    ivec3 at = ivec3(channel >> 2, line % SIZE.x, place % SIZE.y), block = at / BLOCK, cell = block / QUAD;
    int address = (line / SIZE.x * CELLS.x + cell.y) * CELLS.y + cell.z, member = ravel(block % QUAD, QUAD);
    ivec2 corner = ivec2(cell.x % ACROSS, cell.x / ACROSS) * TILE + ivec2(address % TILE.x, address / TILE.x);
    ivec2 xy = MARGIN + corner * SIDE + ivec2(member & 1, member >> 1);
    return ${prefix}vec4(texelFetch(T0, ivec3(xy, ravel(at % BLOCK, BLOCK)), 0)[channel & 3]);
}

${prefix}vec4 elements() {
    ivec2 xy = ivec2(gl_FragCoord.xy) - MARGIN;
    ivec4 numbers = min(4 * (xy.y * ROW + xy.x) + ivec4(0, 1, 2, 3), LAST);
    return ${prefix}vec4(element(numbers.x).x, element(numbers.y).x, element(numbers.z).x, element(numbers.w).x);
}
