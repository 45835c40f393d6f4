/* Portable C, a weight at a time: the starting point that the other kernels are measured from.
 *
 * Layout: row_major_2bit. Cost: one dependent float32 addition a weight.
 * Error: that of a float32 sum from left to right; the products are exact. */
#include <math.h>

#include "ternary_gemv.h"

static size_t prepared_bytes(size_t cols) {
    return cols * sizeof(float);
}

static tgv_status prepare(const float *x, size_t cols, void *prepared) {
    float *copy = prepared;
    for (size_t col = 0; col < cols; col++) {
        if (!isfinite(x[col])) {
            return TGV_NOT_FINITE;
        }
        copy[col] = x[col];
    }
    return TGV_OK;
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    static const float weight_of_code[4] = {0.0f, 1.0f, 0.0f, -1.0f};
    const uint8_t *codes = tiles;
    const float *x = prepared;
    for (size_t row = 0; row < rows; row++, codes += (cols + 3) / 4) {
        float sum = 0.0f;
        for (size_t col = 0; col < cols; col++) {
            sum += weight_of_code[codes[col / 4] >> (col % 4 * 2) & 3] * x[col];
        }
        y[row] = scale * sum;
    }
}

const tgv_kernel tgv_scalar = {"row_major_2bit", prepared_bytes, prepare, run, NULL};
