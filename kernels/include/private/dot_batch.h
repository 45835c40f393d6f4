/* Batches for the dot kernels: a few activation vectors share each division of the weights.
 *
 * The registers that hold a tile's sums for one activation vector hold a part of the tile's for
 * several, so a batch passes over a tile more than once, while it is still in the cache. Integer
 * sums are exact, and the rest is dot_tiles.h's own code, so the results are the same bits. */
#ifndef TGV_DOT_BATCH_H
#define TGV_DOT_BATCH_H

#include "private/dot_tiles.h"

enum { TGV_CHAINS = 4 }; /* vectors of weights times vectors of activations, in one pass */

/* The inner loop, for pass->vectors of weights and `count` members, whose activations lie `apart`
 * from the pass's. */
TGV_INLINE void own_accumulate_batch(const tgv_pass *pass, const ptrdiff_t apart[], size_t count,
                                     tgv_sums sums);

TGV_INLINE tgv_words *tgv_batch_sum(const tgv_pass *pass, tgv_sums sums, size_t member,
                                    size_t field, size_t vector) {
    return sums[(member * pass->vectors + vector) * FIELDS + field];
}

/* As tgv_reduce at both levels, for all members together, so that their latencies overlap. */
TGV_INLINE void tgv_reduce_batch(const tgv_pass *pass, tgv_sums sums, size_t count) {
    TGV_UNROLL
    for (size_t level = 0; level < 2; level++) {
        TGV_UNROLL
        for (size_t line = 0; line < count * FIELDS; line++) {
            const size_t m = line / FIELDS, field = line % FIELDS;
            tgv_words *sum = tgv_batch_sum(pass, sums, m, field, 0);
            *sum = tgv_add_pairs(
                *sum, *tgv_batch_sum(pass, sums, m, field, level ? 0 : pass->vectors - 1));
        }
        TGV_KEEP_ORDER();
    }
}

TGV_INLINE void tgv_store_member(const tgv_pass *pass, tgv_sums all, size_t member, float *y) {
    TGV_DECLARE_SUMS(own);
    TGV_UNROLL
    for (size_t field = 0; field < FIELDS; field++) {
        *tgv_sum(own, 0, field, 0) = *tgv_batch_sum(pass, all, member, field, 0);
    }
    tgv_store_rows(pass, own, y);
}

TGV_INLINE void tgv_batch_pass(const tgv_pass given[], const tgv_vector members[], size_t count,
                               size_t first_slot, size_t vectors, size_t row) {
    TGV_DECLARE_SUMS(sums);
    TGV_FREE_REGISTERS();
    TGV_UNROLL
    for (size_t index = 0; index < TGV_CHAINS * FIELDS; index++) {
        *sums[index] = TGV_AS_WORDS(svdup_s32(0));
    }
    tgv_pass pass = given[0];
    pass.first_slot = first_slot;
    pass.vectors = vectors;
    const ptrdiff_t apart[TGV_CHAINS] = {0, given[1].x - pass.x, given[2 % count].x - pass.x,
                                         given[3 % count].x - pass.x};
    own_accumulate_batch(&pass, apart, count, sums);
    tgv_reduce_batch(&pass, sums, count);
    TGV_UNROLL
    for (size_t m = 0; m < count; m++) {
        pass.plane_sums = given[m].plane_sums;
        pass.factor = given[m].factor;
        pass.exponent = given[m].exponent;
        tgv_store_member(&pass, sums, m, members[m].y + row);
    }
}

TGV_INLINE void tgv_batch_tile(const tgv_pass passes[], const tgv_vector members[], size_t count,
                               size_t vectors, size_t row) {
    TGV_KEEP_ROLLED
    for (size_t slot = 0; slot < passes->slots; slot += vectors * passes->vector_slots) {
        tgv_batch_pass(passes, members, count, slot, vectors, row);
    }
}

/* TGV_PAIR_VECTORS is the vectors of weights that two members take at once; 0 if that gains nothing
 * over one member at a time. */
static inline void tgv_dot_run_batch(const void *tiles, size_t rows, size_t cols,
                                     const tgv_vector members[], size_t count) {
    tgv_pass passes[TGV_MAX_BATCH];
    for (size_t m = 0; m < count; m++) {
        passes[m] = tgv_first_pass(tiles, cols, members[m].scale, members[m].prepared);
    }
    for (size_t row = 0; row < rows; row += TGV_TILE_ROWS) {
        const size_t own_rows = tgv_min(rows - row, TGV_TILE_ROWS);
        const tgv_byte *tile =
            (const tgv_byte *)tiles + row / TGV_TILE_ROWS * own_tile_bytes(passes->steps);
        for (size_t m = 0, taken; m < count; m += taken) {
            tgv_pass *pass = passes + m;
            pass->tile = tile;
            tgv_set_rows(pass, own_rows);
            if (count - m >= TGV_CHAINS) {
                tgv_batch_tile(pass, members + m, taken = TGV_CHAINS, 1, row);
            } else if (TGV_PAIR_VECTORS > 0 && count - m >= 2 &&
                       (pass->slots + pass->vector_slots - 1) / pass->vector_slots % 2 == 0) {
                tgv_batch_tile(pass, members + m, taken = 2, TGV_PAIR_VECTORS, row);
            } else {
                taken = 1;
                tgv_dot_run(tile, own_rows, cols, members[m].scale, members[m].prepared,
                            members[m].y + row);
            }
        }
    }
}

#endif
