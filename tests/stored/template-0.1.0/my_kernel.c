/* A kernel to start from; docs/your-kernel.md shows how to add it.
 *
 * Idea: widen each weight to a float, and multiply and add.
 * Layout: one signed byte a weight, row by row (my_layout.py).
 * Inner loop: two loads, a conversion and one FMLA for each vector of weights.
 * Error: float32 sums, so the default bound holds. */
#include <arm_sve.h>

#include "ternary_gemv.h"
#include "tgv_activations.h"

static size_t prepared_bytes(size_t cols) {
    return cols * sizeof(float);
}

static tgv_status prepare(const float *x, size_t cols, void *prepared) {
    return tgv_copy_finite(x, cols, cols, prepared);
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    const float *x = prepared;
    for (size_t row = 0; row < rows; row++) {
        const int8_t *weights = (const int8_t *)tiles + row * cols;
        svfloat32_t sum = svdup_f32(0);
        for (size_t col = 0; col < cols; col += svcntw()) {
            svbool_t inside = svwhilelt_b32_u64(col, cols);
            svfloat32_t w = svcvt_f32_s32_x(inside, svld1sb_s32(inside, weights + col));
            sum = svmla_f32_m(inside, sum, w, svld1_f32(inside, x + col));
        }
        y[row] = scale * svaddv_f32(svptrue_b32(), sum);
    }
}

const tgv_kernel tgv_my_kernel = {"my_layout", prepared_bytes, prepare, run};
