// The AMX instructions. As on the processor, the registers and their shapes belong to the thread,
// and a register with no shape, or shapes that do not fit together, end the program.
#include "tests/kernels/avx512_model/immintrin.h"

#include <stdio.h>
#include <stdlib.h>

#include "cpu/kernels/view.h"

enum { TILES = 8, MOST_ROWS = 16, MOST_ROW_BYTES = 64 };

typedef struct {
    int rows, row_bytes;
    union {
        float floats[MOST_ROW_BYTES / 4];
        int32_t integers[MOST_ROW_BYTES / 4];
        int8_t bytes[MOST_ROW_BYTES];
        uint16_t halves[MOST_ROW_BYTES / 2];
    } data[MOST_ROWS];
} tile_register;

static _Thread_local tile_register registers[TILES];

static void require(bool condition, const char *fault) {
    if (!condition) {
        fprintf(stderr, "AMX would fault: %s\n", fault);
        abort();
    }
}

static tile_register *shaped(int tile) {
    require(tile >= 0 && tile < TILES && registers[tile].rows > 0, "the register has no shape");
    return &registers[tile];
}

// LDTILECFG: byte 0 is the palette, 16 + 2i register i's bytes in a row, and 48 + i its rows.
void _tile_loadconfig(const void *config) {
    uint8_t bytes[64];
    memcpy(bytes, config, sizeof bytes);
    require(bytes[0] == 1, "the palette is not 1");
    bytes[0] = 0;
    for (int i = 0; i < TILES; i++) {
        registers[i] = (tile_register){.rows = bytes[48 + i], .row_bytes = bytes[16 + 2 * i]};
        require(registers[i].rows <= MOST_ROWS && registers[i].row_bytes <= MOST_ROW_BYTES,
                "a shape is too large");
        bytes[48 + i] = bytes[16 + 2 * i] = 0;
    }
    require(memcmp(bytes, (uint8_t[64]){0}, sizeof bytes) == 0, "a reserved byte is not zero");
}

void _tile_zero(int tile) {
    memset(shaped(tile)->data, 0, sizeof registers->data);
}

void _tile_loadd(int tile, const void *from, unsigned long stride) {
    tile_register *t = shaped(tile);
    for (int i = 0; i < t->rows; i++)
        memcpy(&t->data[i], (const char *)from + i * stride, t->row_bytes);
}

void _tile_stored(int tile, void *to, unsigned long stride) {
    const tile_register *t = shaped(tile);
    for (int i = 0; i < t->rows; i++)
        memcpy((char *)to + i * stride, &t->data[i], t->row_bytes);
}

static void require_fit(const tile_register *c, const tile_register *x, const tile_register *y) {
    require(c != x && c != y && x != y, "the registers are not distinct");
    require(c->rows == x->rows && c->row_bytes == y->row_bytes && x->row_bytes == 4 * y->rows,
            "the shapes do not fit together");
}

// TDPBF16PS sums the pairs' first and second halves apart, and adds both to the result at the end.
// A product of two bf16 values is exact in fp32. The pool's threads flush subnormals as it does.
void _tile_dpbf16ps(int sums, int a, int b) {
    tile_register *c = shaped(sums);
    const tile_register *x = shaped(a), *y = shaped(b);
    require_fit(c, x, y);
    for (int i = 0; i < c->rows; i++) {
        float apart[MOST_ROW_BYTES / 2] = {0};
        for (int k = 0; k < y->rows; k++)
            for (int half = 0; half < y->row_bytes / 2; half++)
                apart[half] += cb_bf16_widen(x->data[i].halves[2 * k + half % 2]) *
                               cb_bf16_widen(y->data[k].halves[half]);
        for (int j = 0; j < c->row_bytes / 4; j++)
            c->data[i].floats[j] += apart[2 * j] + apart[2 * j + 1];
    }
}

void _tile_dpbssd(int sums, int a, int b) {
    tile_register *c = shaped(sums);
    const tile_register *x = shaped(a), *y = shaped(b);
    require_fit(c, x, y);
    for (int i = 0; i < c->rows; i++)
        for (int k = 0; k < y->rows; k++)
            for (int byte = 0; byte < y->row_bytes; byte++)
                c->data[i].integers[byte / 4] +=
                    x->data[i].bytes[4 * k + byte % 4] * y->data[k].bytes[byte];
}
