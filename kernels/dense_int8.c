/* The int8 baseline: a byte a weight, with int8 activations.
 *
 * Idea: what a tuned W8A8 kernel does. Sixteen vectors of weights share each load of activations.
 * Layout: dense_int8, tiles of 64 rows. Each field has its own bytes, so a step is simply 16
 * columns of one row after another.
 * Cost: one load and one SDOT for 64 weights.
 * Error: the integer sum is exact, and y is within 4 ulp of scale * sum / s. */
enum { FIELDS = 4, VECTORS = 4, PLANES = 1 };

/* tgv_dot_run walks the tiles, and calls the own_ functions of this file. */
#include "private/dot_tiles.h"
/* tgv_quantise rounds the activations to int8. */
#include "private/quantise.h"

TGV_INLINE size_t own_tile_bytes(size_t steps) {
    return steps * TGV_TILE_ROWS * TGV_STEP_COLS;
}

TGV_INLINE void own_accumulate(const tgv_pass *pass, tgv_sums sums) {
    TGV_KEEP_ROLLED
    for (tgv_cursor at = tgv_first_step(pass); tgv_within(pass, at); at.x += TGV_STEP_COLS) {
        const svint8_t x = tgv_activations(pass, at.x);
        /* Loading eight vectors before their first use hides more of a load's 11 cycles. */
        TGV_UNROLL
        for (size_t first = 0; first < FIELDS; first += 2) {
            svint8_t a, b, c, d, e, f, g,
                h, *const weights[2][VECTORS] = {{&a, &b, &c, &d}, {&e, &f, &g, &h}};
            TGV_UNROLL
            for (size_t field = 0; field < 2; field++, at.weights += tgv_step_bytes(pass)) {
                TGV_UNROLL
                for (size_t v = 0; v < pass->vectors; v++) {
                    *weights[field][v] = tgv_weights(pass, at, v);
                }
            }
            TGV_KEEP_ORDER();
            TGV_UNROLL
            for (size_t field = 0; field < 2; field++) {
                TGV_UNROLL
                for (size_t v = 0; v < pass->vectors; v++) {
                    svint32_t *sum = tgv_sum(sums, 0, first + field, v);
                    *sum = svdot(*sum, *weights[field][v], x);
                }
            }
            TGV_KEEP_ORDER();
        }
    }
}

TGV_INLINE svfloat32_t own_row_products(const tgv_pass *pass, tgv_sums sums, size_t field) {
    (void)pass;
    return svcvt_f32_x(svptrue_b32(), *tgv_sum(sums, 0, field, 0));
}

const tgv_kernel tgv_dense_int8 = {"dense_int8", tgv_dot_prepared_bytes, tgv_quantise, tgv_dot_run,
                                   NULL};
