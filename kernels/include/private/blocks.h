/* What the tuned float32 kernels share: blocks of 64 columns, activations padded to whole blocks,
 * and the reduction of accumulators into y.
 *
 * Each of these kernels has two loops over the same bytes. At 512 bits, where a block is four
 * vectors wide, the loop is pipelined by hand: the A64FX looks too few instructions ahead to hide a
 * load behind older work. Other vector lengths take a plain loop. */
#ifndef TGV_BLOCKS_H
#define TGV_BLOCKS_H

#include <arm_sve.h>

#include "private/schedule.h"
#include "ternary_gemv.h"
#include "tgv_activations.h"

/* The float32 lanes of the longest vector, so that no load ever spans two blocks. */
#define TGV_BLOCK_COLS 64
#define TGV_TUNED_LANES 16

static inline size_t tgv_block_count(size_t cols) {
    return tgv_round_up(cols, TGV_BLOCK_COLS) / TGV_BLOCK_COLS;
}

static inline size_t tgv_blocks_prepared_bytes(size_t cols) {
    return tgv_round_up(cols, TGV_BLOCK_COLS) * sizeof(float);
}

static inline tgv_status tgv_blocks_prepare(const float *x, size_t cols, void *prepared) {
    return tgv_copy_finite(x, cols, tgv_round_up(cols, TGV_BLOCK_COLS), prepared);
}

/* The sums of neighbouring lanes: those of `a` in the low half, those of `b` in the high half. */
TGV_INLINE svfloat32_t tgv_add_neighbours(svfloat32_t a, svfloat32_t b) {
    return svadd_f32_x(svptrue_b32(), svuzp1_f32(a, b), svuzp2_f32(a, b));
}

/* The total of each vector's lanes, in lanes 0 to 3. */
TGV_INLINE svfloat32_t tgv_four_totals(svfloat32_t a, svfloat32_t b, svfloat32_t c, svfloat32_t d) {
    const svbool_t all = svptrue_b32();
    if (svcntw() != TGV_TUNED_LANES) {
        return svdupq_n_f32(svaddv_f32(all, a), svaddv_f32(all, b), svaddv_f32(all, c),
                            svaddv_f32(all, d));
    }
    const svfloat32_t fours =
        tgv_add_neighbours(tgv_add_neighbours(a, b), tgv_add_neighbours(c, d));
    const svfloat32_t twos = tgv_add_neighbours(fours, fours);
    return tgv_add_neighbours(twos, twos);
}

/* Writes y[row .. row + 4), as far as it lies below `rows`. Each row has two accumulators. */
TGV_INLINE void tgv_store_four_rows(svfloat32_t *const first[4], svfloat32_t *const second[4],
                                    float scale, size_t row, size_t rows, float *y) {
    const svbool_t all = svptrue_b32();
    const svfloat32_t totals = tgv_four_totals(
        svadd_f32_x(all, *first[0], *second[0]), svadd_f32_x(all, *first[1], *second[1]),
        svadd_f32_x(all, *first[2], *second[2]), svadd_f32_x(all, *first[3], *second[3]));
    if (row < rows) {
        const svbool_t wanted = svwhilelt_b32_u64(row, row + 4 < rows ? row + 4 : rows);
        svst1_f32(wanted, y + row, svmul_n_f32_x(all, totals, scale));
    }
}

#endif
