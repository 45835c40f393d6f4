/* The plain idea without a multiply. Each vector of codes becomes predicates as in sve_fma.c; a
 * masked add takes the activations under +1, and a masked subtract those under -1.
 *
 * Layout: row_major_2bit. Cost: with one accumulator, two additions' latency for each vector.
 * Error: that of a float32 sum. */
#include "private/row_major.h"

static inline svfloat32_t add_subtract(svfloat32_t sum, svfloat32_t x, svbool_t nonzero,
                                       svbool_t negative) {
    const svbool_t positive = svnot_b_z(nonzero, negative);
    return svsub_f32_m(negative, svadd_f32_m(positive, sum, x), x);
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    tgv_row_major_run(add_subtract, tiles, rows, cols, scale, prepared, y);
}

const tgv_kernel tgv_sve_addsub = {"row_major_2bit", tgv_row_major_prepared_bytes,
                                   tgv_row_major_prepare, run, NULL};
