/* The plain predicate idea. Each vector of codes becomes a non-zero and a negative predicate; a
 * select gives +1.0 or -1.0, and one masked FMLA adds the products of the non-zero lanes.
 *
 * Layout: row_major_2bit. Cost: with one accumulator, at least an FMLA's latency for each vector.
 * Error: that of a float32 sum; the products are exact. */
#include "private/row_major.h"

static inline svfloat32_t multiply_add(svfloat32_t sum, svfloat32_t x, svbool_t nonzero,
                                       svbool_t negative) {
    const svfloat32_t sign = svsel_f32(negative, svdup_n_f32(-1.0f), svdup_n_f32(1.0f));
    return svmla_f32_m(nonzero, sum, sign, x);
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    tgv_row_major_run(multiply_add, tiles, rows, cols, scale, prepared, y);
}

const tgv_kernel tgv_sve_fma = {"row_major_2bit", tgv_row_major_prepared_bytes,
                                tgv_row_major_prepare, run, NULL};
