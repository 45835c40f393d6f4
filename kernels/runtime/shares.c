/* Deals a product's rows out to threads, and cuts those rows out of the packed tiles.
 *
 * Whole tiles would be too coarse: 3,840 rows in tiles of 60 give some of 48 threads twice the work
 * of others. So the dot layouts (docs/layouts.md) are dealt out in the rows of one 512-bit vector,
 * and a thread's rows become tiles of their own as they are loaded. Other layouts go by tiles. */
#include "runtime.h"

#include <stdlib.h>

enum { STEP_COLS = 16, SLOTS_IN_VECTOR = 4, MOST_FIELDS = 5, SUMS_IN_64_BYTES = 16 };

/* A byte is bias + the sum of base^field * weight. Slots come in multiples of `slot_multiple`. */
typedef struct {
    const char *name;
    size_t tile_rows, fields, slot_multiple;
    unsigned base, bias;
    bool row_sums;
} dot_layout;

static const dot_layout dot_layouts[] = {
    {"dot_base3", 60, 5, 1, 3, 122, true},
    {"dot_2bit", 64, 4, 1, 4, 21, false},
    {"dot_2bit_narrow", 32, 4, 1, 4, 21, false},
    {"dense_int8", 64, 1, 4, 256, 0, false},
};

static const dot_layout *dot_layout_of(const tgv_packed *matrix) {
    for (size_t i = 0; i < sizeof dot_layouts / sizeof *dot_layouts; i++) {
        if (strncmp(matrix->layout, dot_layouts[i].name, sizeof matrix->layout) == 0) {
            return &dot_layouts[i];
        }
    }
    return NULL;
}

static size_t slots_of(const dot_layout *layout, size_t rows) {
    return round_up((rows + layout->fields - 1) / layout->fields, layout->slot_multiple);
}

static size_t steps_bytes(const dot_layout *layout, size_t rows, size_t cols) {
    return slots_of(layout, rows) * round_up(cols, STEP_COLS);
}

static size_t tile_bytes(const dot_layout *layout, size_t rows, size_t cols) {
    const size_t sums = layout->row_sums ? round_up(rows, SUMS_IN_64_BYTES) : 0;
    return steps_bytes(layout, rows, cols) + sums * sizeof(int32_t);
}

static size_t range_bytes(const tgv_packed *matrix, size_t first_row, size_t rows) {
    const dot_layout *layout = dot_layout_of(matrix);
    const size_t tile = matrix->tile_rows, cols = matrix->cols;
    if (layout) {
        return rows / tile * tile_bytes(layout, tile, cols) + tile_bytes(layout, rows % tile, cols);
    }
    return tgv_tile_offset(matrix, (first_row + rows + tile - 1) / tile) -
           tgv_tile_offset(matrix, first_row / tile);
}

/* The rows that are dealt out together. */
static size_t grain_of(const tgv_packed *matrix) {
    const dot_layout *layout = dot_layout_of(matrix);
    return layout ? SLOTS_IN_VECTOR * layout->fields * layout->slot_multiple : matrix->tile_rows;
}

static size_t grains_in(const tgv_packed *matrix) {
    return (matrix->rows + grain_of(matrix) - 1) / grain_of(matrix);
}

static const void *signs_of(const tgv_packed *matrix) {
    return (const char *)(matrix + 1) + matrix->payload_bytes + tgv_row_scale_bytes(matrix);
}

static tgv_status check(tgv_combination combination, const tgv_packed *const matrices[],
                        size_t count) {
    const bool gated = combination == TGV_GATED;
    if (count == 0 || (gated ? count > 2 : combination != TGV_STACKED)) {
        return TGV_BAD_ARGUMENT;
    }
    for (size_t i = 0; i < count; i++) {
        const tgv_packed *each = matrices[i], *first = matrices[0];
        const dot_layout *layout = dot_layout_of(each);
        if (layout &&
            (each->tile_rows != layout->tile_rows ||
             each->tile_bytes != range_bytes(each, 0, least(each->rows, each->tile_rows)) ||
             each->payload_bytes != range_bytes(each, 0, each->rows))) {
            return TGV_BAD_FILE;
        }
        if (each->cols != first->cols || each->tile_rows != first->tile_rows ||
            (gated && each->rows != first->rows) || each->rotation_block != first->rotation_block ||
            (each->rotation_block && memcmp(signs_of(each), signs_of(first), each->cols) != 0)) {
            return TGV_BAD_ARGUMENT;
        }
    }
    return TGV_OK;
}

/* A product without its tiles, to be freed. The grains of stacked matrices are counted through;
 * gated ones are dealt out alike, so that a thread has the matching rows of both.
 *
 * Rounding each boundary down balances every run of threads at once: equal groups differ by at most
 * one grain, and so do any two threads. */
tgv_status tgv_plan(const tgv_kernel *kernel, tgv_combination combination,
                    const tgv_packed *const matrices[], size_t count, int threads,
                    tgv_product **product) {
    const tgv_status status = check(combination, matrices, count);
    if (status != TGV_OK) {
        return status;
    }
    const bool gated = combination == TGV_GATED;
    size_t grains = 0, rows = 0;
    for (size_t i = 0; i < (gated ? 1 : count); i++) {
        grains += grains_in(matrices[i]);
        rows += matrices[i]->rows;
    }
    const size_t most_pieces =
        gated ? count * least(threads, grains) : least(threads + count, grains);
    const tgv_packed *any = matrices[0];
    const size_t signs = any->rotation_block ? any->cols : 0;
    tgv_product *made = *product = calloc(1, sizeof *made + threads * sizeof(tgv_share) +
                                                 most_pieces * sizeof(tgv_piece) + signs);
    if (!made) {
        return TGV_NO_MEMORY;
    }
    tgv_piece *piece = (tgv_piece *)(made->shares + threads);
    *made =
        (tgv_product){.kernel = kernel,
                      .rows = rows,
                      .cols = any->cols,
                      .tile_rows = any->tile_rows,
                      .combination = combination,
                      .rotation_block = any->rotation_block,
                      .signs = signs ? memcpy(piece + most_pieces, signs_of(any), signs) : NULL};
    for (size_t thread = 0, row = 0; thread < (size_t)threads; thread++) {
        const size_t from = grains * thread / threads, to = grains * (thread + 1) / threads;
        tgv_share *share = &made->shares[thread];
        *share = (tgv_share){.first_row = row, .pieces = piece};
        for (size_t i = 0, passed = 0; i < count && passed < to; i++) {
            const tgv_packed *matrix = matrices[i];
            const size_t first = (from > passed ? from - passed : 0) * grain_of(matrix);
            const size_t end = least((to - passed) * grain_of(matrix), matrix->rows);
            if (first < end) {
                *piece = (tgv_piece){.matrix = i,
                                     .first_row = first,
                                     .rows = end - first,
                                     .bytes = range_bytes(matrix, first, end - first),
                                     .scale = matrix->scale,
                                     .tile_bytes = matrix->tile_bytes};
                share->bytes += round_up(piece->bytes, LINE_BYTES);
                share->rows += gated && i ? 0 : piece->rows;
                share->piece_count++, piece++;
            }
            passed += gated ? 0 : grains_in(matrix);
        }
        row += share->rows;
    }
    return TGV_OK;
}

/* Writes one tile of `rows` rows of the matrix, from `first_row`. */
static void retile(const dot_layout *layout, const tgv_packed *matrix, size_t first_row,
                   size_t rows, uint8_t weight_of[][256], uint8_t *tile) {
    const size_t cols = matrix->cols, slots = slots_of(layout, rows);
    const size_t sums = steps_bytes(layout, rows, cols);
    memset(tile, layout->bias, sums);
    memset(tile + sums, 0, tile_bytes(layout, rows, cols) - sums);
    unsigned place = 1;
    for (size_t row = 0; row < rows; row++) {
        place *= row && row % slots == 0 ? layout->base : 1;
        const size_t old_tile = (first_row + row) / matrix->tile_rows,
                     old_row = (first_row + row) % matrix->tile_rows;
        const size_t old_rows =
            least(matrix->tile_rows, matrix->rows - old_tile * matrix->tile_rows);
        const size_t old_slots = slots_of(layout, old_rows);
        const uint8_t *old = tgv_tile(matrix, old_tile), *weights = weight_of[old_row / old_slots];
        const uint8_t *from = old + old_row % old_slots * STEP_COLS;
        uint8_t *to = tile + row % slots * STEP_COLS;
        for (size_t col = 0; col < cols; col += STEP_COLS) {
            for (size_t i = 0; i < STEP_COLS; i++) {
                to[col * slots + i] += place * weights[from[col * old_slots + i]];
            }
        }
        if (layout->row_sums) {
            memcpy(tile + sums + row * sizeof(int32_t),
                   old + steps_bytes(layout, old_rows, cols) + old_row * sizeof(int32_t),
                   sizeof(int32_t));
        }
    }
}

/* Writes the bytes that packing just the piece's rows would give. */
void tgv_cut(const tgv_packed *matrix, const tgv_piece *piece, void *tiles) {
    const dot_layout *layout = dot_layout_of(matrix);
    const size_t tile_rows = matrix->tile_rows, end = piece->first_row + piece->rows;
    /* With 1 added to every weight, the fields are the digits of an unsigned number. */
    uint8_t weight_of[MOST_FIELDS][256], ones = 0;
    for (size_t field = 0; layout && field < layout->fields; field++) {
        ones = ones * layout->base + 1;
    }
    for (unsigned byte = 0; layout && byte < 256; byte++) {
        unsigned digits = (uint8_t)(byte + ones - layout->bias);
        for (size_t field = 0; field < layout->fields; field++, digits /= layout->base) {
            weight_of[field][byte] = digits % layout->base - 1;
        }
    }
    uint8_t *to = tiles;
    for (size_t row = piece->first_row; row < end; row += tile_rows) {
        const size_t rows = least(end - row, tile_rows), bytes = range_bytes(matrix, row, rows);
        if (row % tile_rows == 0 && (rows == tile_rows || end == matrix->rows)) {
            memcpy(to, tgv_tile(matrix, row / tile_rows), bytes);
        } else {
            retile(layout, matrix, row, rows, weight_of, to);
        }
        to += bytes;
    }
}
