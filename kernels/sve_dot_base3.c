/* UDOT on five rows a byte (1.6 bits a weight), with int8 activations.
 *
 * Idea: no trit is ever isolated. The activations are multiplied with the whole byte and with its
 * four quotients by 3, and the five sums are differenced once, after the loop. UMULH divides
 * unsigned bytes only, so activations carry an offset of 128, which a stored sum for each row takes
 * off again.
 * Layout: dot_base3, tiles of 60 rows. A byte is 122 + w0 + 3 w1 + 9 w2 + 27 w3 + 81 w4.
 * Cost: 4 UMULH and 5 UDOT for 320 weights, on two pipes.
 * Error: the integer sum is exact, and y is within 4 ulp of scale * sum / s. */
enum { FIELDS = 5, VECTORS = 3, PLANES = 1 };
#define TGV_UNSIGNED

/* tgv_dot_run walks the tiles, and calls the own_ functions of this file. */
#include "private/dot_tiles.h"
/* tgv_quantise rounds the activations to int8. */
#include "private/quantise.h"

/* (n * multiplier) >> 8 is a quotient, for the values of n that occur. */
enum {
    THIRD_OF_BYTE = 85, /* (n - 1) / 3 for n from 1 to 243 */
    THIRD = 86,         /* n / 3 for n up to 80 */
    NINTH = 29          /* n / 9 for n up to 26 */
};

/* One quotient of each vector of a step. Quotient 0 is the stored byte. */
typedef svuint8_t *const quotient[VECTORS];

/* The steps that a turn of the pipeline works on. */
enum { NEWEST = 1, MIDDLE = 2, OLDEST = 4 };

TGV_INLINE size_t own_tile_bytes(size_t steps) {
    return steps * VECTORS * 64 + tgv_round_up(TGV_TILE_ROWS * sizeof(int32_t), 64);
}

TGV_INLINE void load(const tgv_pass *pass, quotient bytes, tgv_cursor at) {
    TGV_UNROLL
    for (size_t v = 0; v < pass->vectors; v++) {
        *bytes[v] = tgv_weights(pass, at, v);
    }
    TGV_KEEP_ORDER();
}

TGV_INLINE void divide(const tgv_pass *pass, quotient result, quotient n, uint8_t multiplier) {
    TGV_UNROLL
    for (size_t v = 0; v < pass->vectors; v++) {
        TGV_PIN(*n[v]);
        *result[v] = svmulh_x(svptrue_b8(), *n[v], multiplier);
        TGV_PIN(*result[v]);
    }
    TGV_KEEP_ORDER();
}

TGV_INLINE void add(const tgv_pass *pass, tgv_sums sums, size_t field, quotient q, svuint8_t x) {
    TGV_UNROLL
    for (size_t v = 0; v < pass->vectors; v++) {
        svuint32_t *sum = tgv_sum(sums, 0, field, v);
        TGV_PIN(*sum);
        *sum = svdot(*sum, *q[v], x);
        TGV_PIN(*sum);
    }
    TGV_KEEP_ORDER();
}

TGV_INLINE svuint8_t activations(const tgv_pass *pass, tgv_cursor at, size_t steps_ago) {
    const svuint8_t x = tgv_activations(pass, at.x - steps_ago * TGV_STEP_COLS);
    TGV_KEEP_ORDER();
    return x;
}

/* A load takes 11 cycles and each division 9, more in all than the core looks ahead, so three steps
 * are in flight. This order keeps both pipes busy within 32 registers; most others do not. */
TGV_INLINE void turn(const tgv_pass *pass, tgv_sums sums, quotient q[FIELDS], tgv_cursor at,
                     int steps) {
    const svuint8_t newest_x = steps & NEWEST ? activations(pass, at, 0) : svdup_u8(0);
    if (steps & MIDDLE) {
        divide(pass, q[1], q[0], THIRD_OF_BYTE);
    }
    if (steps & NEWEST) {
        load(pass, q[0], at);
        add(pass, sums, 0, q[0], newest_x);
    }
    const svuint8_t oldest_x = activations(pass, at, 2);
    if (steps & OLDEST) {
        divide(pass, q[3], q[2], THIRD);
        add(pass, sums, 2, q[2], oldest_x);
        add(pass, sums, 3, q[3], oldest_x);
    }
    if (steps & MIDDLE) {
        add(pass, sums, 1, q[1], activations(pass, at, 1));
    }
    if (steps & OLDEST) {
        divide(pass, q[4], q[2], NINTH);
    }
    if (steps & MIDDLE) {
        divide(pass, q[2], q[1], THIRD);
    }
    if (steps & OLDEST) {
        add(pass, sums, 4, q[4], oldest_x);
    }
}

/* The first full turn has no oldest step. Its quotient starts as zero, which cancels the bytes of
 * the header that are read as its activations. */
TGV_INLINE void own_accumulate(const tgv_pass *pass, tgv_sums sums) {
    svuint8_t a0, b0, c0, a1, b1, c1, a2 = svdup_u8(0), b2 = a2, c2 = a2, a3, b3, c3, a4, b4, c4;
    quotient q[FIELDS] = {
        {&a0, &b0, &c0}, {&a1, &b1, &c1}, {&a2, &b2, &c2}, {&a3, &b3, &c3}, {&a4, &b4, &c4}};
    tgv_cursor at = tgv_first_step(pass);
    turn(pass, sums, q, at, NEWEST);
    tgv_advance(pass, &at);
    /* One vector a step would wait for its own sums, so every other step borrows the next's. */
    TGV_KEEP_ROLLED
    for (size_t pairs = pass->vectors == 1 ? (pass->steps - 1) / 2 : 0; pairs; pairs--) {
        turn(pass, sums, q, at, NEWEST | MIDDLE | OLDEST);
        tgv_advance(pass, &at);
        turn(pass, sums + 1, q, at, NEWEST | MIDDLE | OLDEST);
        tgv_advance(pass, &at);
    }
    TGV_KEEP_ROLLED
    for (; tgv_within(pass, at); tgv_advance(pass, &at)) {
        turn(pass, sums, q, at, NEWEST | MIDDLE | OLDEST);
    }
    turn(pass, sums, q, at, MIDDLE | OLDEST);
    at.x += TGV_STEP_COLS;
    turn(pass, sums, q, at, OLDEST);
    TGV_UNROLL
    for (size_t field = 0; field < FIELDS && pass->vectors == 1; field++) {
        svuint32_t *sum = tgv_sum(sums, 0, field, 0);
        *sum = svadd_x(svptrue_b32(), *sum, *tgv_sum(sums, 0, field, 1));
    }
}

/* A field holds weight + 1, or + 2 in field 0, and an activation is q + 128. */
TGV_INLINE svfloat32_t own_row_products(const tgv_pass *pass, tgv_sums sums, size_t field) {
    const svbool_t all = svptrue_b32();
    const uint32_t *row_sums = (const uint32_t *)(pass->tile + pass->steps * tgv_step_bytes(pass));
    const svuint32_t row_sum =
        svld1(tgv_live_rows(pass, field), row_sums + tgv_first_row(pass, field));
    const svuint32_t excess =
        svadd_x(all, svlsl_x(all, row_sum, 7), (field == 0 ? 2 : 1) * pass->plane_sums[0]);
    return svcvt_f32_x(all, tgv_difference(sums, 0, field, 3, excess));
}

const tgv_kernel tgv_sve_dot_base3 = {"dot_base3", tgv_dot_prepared_bytes, tgv_quantise,
                                      tgv_dot_run};
