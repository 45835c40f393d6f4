/* What the two plain SVE kernels share: the walk over the row_major_2bit layout, a row at a time
 * with one accumulator, and the decoding of a vector of codes into two predicates. */
#ifndef TGV_ROW_MAJOR_H
#define TGV_ROW_MAJOR_H

#include <arm_sve.h>

#include "ternary_gemv.h"
#include "tgv_activations.h"

/* Returns `sum` plus or minus `x` in the `nonzero` lanes. `negative` lanes are among those. */
typedef svfloat32_t tgv_masked_step(svfloat32_t sum, svfloat32_t x, svbool_t nonzero,
                                    svbool_t negative);

static inline size_t tgv_row_major_prepared_bytes(size_t cols) {
    return cols * sizeof(float);
}

static inline tgv_status tgv_row_major_prepare(const float *x, size_t cols, void *prepared) {
    return tgv_copy_finite(x, cols, cols, prepared);
}

/* The codes of the columns from `col`, a multiple of 4, one in each lane; 0 past the row's bytes.
 */
static inline svuint32_t tgv_load_codes(const uint8_t *row, size_t row_bytes, size_t col) {
    const svbool_t all = svptrue_b32();
    const svuint32_t lane = svindex_u32(0, 1);
    const svuint32_t byte_of_lane = svlsr_n_u32_x(all, lane, 2);
    const svuint32_t shift_of_lane = svlsl_n_u32_x(all, svand_n_u32_x(all, lane, 3), 1);
    const svuint32_t bytes = svld1ub_u32(svwhilelt_b32_u64(col / 4, row_bytes), row + col / 4);
    return svand_n_u32_x(all, svlsr_u32_x(all, svtbl_u32(bytes, byte_of_lane), shift_of_lane), 3);
}

static inline void tgv_row_major_run(tgv_masked_step *step, const uint8_t *tiles, size_t rows,
                                     size_t cols, float scale, const float *x, float *y) {
    const size_t row_bytes = (cols + 3) / 4;
    for (size_t row = 0; row < rows; row++) {
        svfloat32_t sum = svdup_n_f32(0.0f);
        for (size_t col = 0; col < cols; col += svcntw()) {
            const svbool_t inside = svwhilelt_b32_u64(col, cols);
            const svuint32_t codes = tgv_load_codes(tiles + row * row_bytes, row_bytes, col);
            sum = step(sum, svld1_f32(inside, x + col), svcmpne_n_u32(inside, codes, 0),
                       svcmpeq_n_u32(inside, codes, 3));
        }
        y[row] = scale * svaddv_f32(svptrue_b32(), sum);
    }
}

#endif
