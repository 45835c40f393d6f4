/* llama.cpp's kernels behind our interface: ggml's own activation quantiser and dot product, a row
 * at a time as its matrix product calls them. The entry sets TYPE and LAYOUT.
 *
 * Like ggml, it does not look for NaN or infinity: that would slow the peer. */
#include "ggml-cpu.h"
#include "ternary_gemv.h"

#define QUOTED(name) #name
#define TEXT_OF(macro) QUOTED(macro)

static const struct ggml_type_traits_cpu *weights, *activations;

__attribute__((constructor)) static void start_ggml(void) {
    ggml_cpu_init();
    weights = ggml_get_type_traits_cpu(TYPE);
    activations = ggml_get_type_traits_cpu(weights->vec_dot_type);
}

static size_t prepared_bytes(size_t cols) {
    return ggml_row_size(weights->vec_dot_type, (int64_t)cols);
}

static tgv_status prepare(const float *x, size_t cols, void *prepared) {
    activations->from_float(x, prepared, (int64_t)cols);
    return TGV_OK;
}

static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    const size_t row_bytes = ggml_row_size(TYPE, (int64_t)cols);
    const ggml_vec_dot_t dot = weights->vec_dot;
    for (size_t row = 0; row < rows; row++) {
        dot((int)cols, y + row, 0, (const char *)tiles + row * row_bytes, 0, prepared, 0, 1);
    }
    /* ggml keeps the scale in its blocks. Ours is not an FP16, so it costs this short loop. */
    for (size_t row = 0; row < rows; row++) {
        y[row] *= scale;
    }
}

const tgv_kernel tgv_ggml = {TEXT_OF(LAYOUT), prepared_bytes, prepare, run, NULL};
