/* A kernel to start from; docs/your-kernel.md shows how to add it.
 *
 * Idea: widen each weight to a float, and multiply and add.
 * Layout: one signed byte a weight, row by row (my_layout.py).
 * Inner loop: two loads, a conversion and one FMLA for each vector of weights.
 * Error: float32 sums, so the default bound holds. */
#include <arm_sve.h>

#include "ternary_gemv.h"
#include "tgv_activations.h"

/* The accumulators that take turns. An entry's `parameters` can try other counts, up to 8. */
#ifndef SUMS
#define SUMS 1
#endif

static size_t prepared_bytes(size_t cols) {
    return cols * sizeof(float);
}

static tgv_status prepare(const float *x, size_t cols, void *prepared) {
    return tgv_copy_finite(x, cols, cols, prepared);
}

static svfloat32_t plus_products(svfloat32_t sum, svbool_t inside, const int8_t *weights,
                                 const float *x) {
    const svfloat32_t w = svcvt_f32_s32_x(inside, svld1sb_s32(inside, weights));
    return svmla_f32_m(inside, sum, w, svld1_f32(inside, x));
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    const float *x = prepared;
    for (size_t row = 0; row < rows; row++) {
        const int8_t *weights = (const int8_t *)tiles + row * cols;
        /* SVE vectors cannot form an array, but pointers to them can. */
        svfloat32_t sum = svdup_f32(0), b = sum, c = sum, d = sum, e = sum, f = sum, g = sum,
                    h = sum;
        svfloat32_t *const sums[] = {&sum, &b, &c, &d, &e, &f, &g, &h};
        _Static_assert(SUMS >= 1 && SUMS <= 8, "SUMS must be from 1 to 8");
        size_t col = 0;
        for (; col + SUMS * svcntw() <= cols; col += SUMS * svcntw()) {
#pragma GCC unroll 8
            for (int i = 0; i < SUMS; i++) {
                const size_t at = col + i * svcntw();
                *sums[i] = plus_products(*sums[i], svptrue_b32(), weights + at, x + at);
            }
        }
        for (; col < cols; col += svcntw()) {
            sum = plus_products(sum, svwhilelt_b32_u64(col, cols), weights + col, x + col);
        }
#pragma GCC unroll 8
        for (int i = 1; i < SUMS; i++) {
            sum = svadd_f32_x(svptrue_b32(), sum, *sums[i]);
        }
        y[row] = scale * svaddv_f32(svptrue_b32(), sum);
    }
}

const tgv_kernel tgv_my_kernel = {"my_layout", prepared_bytes, prepare, run, NULL};
