/* One thread's part of a step: norm, preparation, kernel, gate and residual.
 *
 * Every thread reads all of x anyway, so each takes the norm for itself: that needs no second
 * barrier, and adds the squares in the same order whatever the number of threads. The gate and the
 * residual are left to the thread that owns the row. */
#include "runtime.h"

#include "lanes.h"
#include "private/schedule.h"

/* A multiply-add takes 9 cycles, so this many vectors go through each operation together. */
#define TOGETHER 8

/* BitLinear's quantiser has a floor, so values far below their norm are scaled before it. */
#define MOST_DEFERRED_FACTOR 16

static size_t repeats_of(const tgv_step *step) {
    return step->repeats ? step->repeats : 1;
}

/* Writes x * gains, with each head repeated, and gives the sum of the squares of those x. */
static float apply_gains(const tgv_step *step, const float *first, size_t cols, float *out) {
    const size_t repeats = repeats_of(step), head = repeats > 1 ? step->head_size : cols;
    lanes a = SPREAD(0), b = a, c = a, d = a, e = a, f = a, g = a, h = a;
    lanes *const sums[TOGETHER] = {&a, &b, &c, &d, &e, &f, &g, &h};
    const float *gains = step->gains;
    for (size_t to = 0, repeat = 0; to < cols; to += head) {
        const float *x = first, *const end = first + head;
        for (size_t left = head / (TOGETHER * LANES); left; left--) {
            lanes x0, x1, x2, x3, x4, x5, x6,
                x7, *const xs[] = {&x0, &x1, &x2, &x3, &x4, &x5, &x6, &x7};
            lanes g0, g1, g2, g3, g4, g5, g6,
                g7, *const gs[] = {&g0, &g1, &g2, &g3, &g4, &g5, &g6, &g7};
            TGV_UNROLL
            for (int i = 0; i < TOGETHER; i++) {
                *xs[i] = LOAD(ALL_LANES, x, i);
                *gs[i] = LOAD(ALL_LANES, gains, i);
            }
            TGV_KEEP_ORDER();
            TGV_UNROLL
            for (int i = 0; i < TOGETHER; i++) {
                *gs[i] = TIMES(*gs[i], *xs[i]);
            }
            TGV_KEEP_ORDER();
            TGV_UNROLL
            for (int i = 0; i < TOGETHER; i++) {
                *sums[i] = ADD_SQUARE(*sums[i], *xs[i]);
            }
            TGV_KEEP_ORDER();
            TGV_UNROLL
            for (int i = 0; i < TOGETHER; i++) {
                STORE(ALL_LANES, out, i, *gs[i]);
            }
            x += TOGETHER * LANES, gains += TOGETHER * LANES, out += TOGETHER * LANES;
        }
        const size_t rest = end - x;
        for (size_t i = 0; i < rest; i += LANES) {
            const lane_mask inside = LANES_BELOW(i, rest);
            const lanes next = LOAD(inside, x + i, 0);
            STORE(inside, out + i, 0, TIMES(next, LOAD(inside, gains + i, 0)));
            a = ADD_SQUARE(a, next);
        }
        gains += rest, out += rest;
        if (++repeat == repeats) {
            first = end, repeat = 0;
        }
    }
    return TOTAL(ADD(ADD(ADD(a, b), ADD(c, d)), ADD(ADD(e, f), ADD(g, h))));
}

/* H (signs * x), with H orthonormal: the fast Walsh-Hadamard transform of each block. */
static void rotate(const tgv_product *product, const float *x, float *out) {
    const size_t cols = product->cols;
    const float unit = 1 / sqrtf(product->rotation_block);
    for (size_t col = 0; col < cols; col++) {
        out[col] = x[col] * (product->signs[col] * unit);
    }
    for (size_t half = 1; half < product->rotation_block; half *= 2) {
        for (float *low = out; low < out + cols; low += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                const float a = low[i], b = low[half + i];
                low[i] = a + b, low[half + i] = a - b;
            }
        }
    }
}

static size_t x_floats(const tgv_step *step) {
    const size_t cols = step->product->cols;
    return step->repeats > 1 ? (unsigned)cols / (unsigned)least(step->repeats, cols) : cols;
}

static const float *x_of(const tgv_step *step, size_t vector) {
    return vector ? step->x + vector * (step->x_stride ? step->x_stride : x_floats(step)) : step->x;
}

/* A product is linear, and the int8 quantiser ignores a common factor. So the norm's `factor` is
 * left to the matrices' scales, which spares a second pass over x. */
TGV_INLINE tgv_status prepare_vector(tgv_member *self, const tgv_step *step, const float *x,
                                     void *prepared, float *factor) {
    const size_t cols = step->product->cols, repeats = repeats_of(step);
    float *normalised = self->normalised.start;
    *factor = 1;
    if (step->gains) {
        const float squares = apply_gains(step, x, cols, normalised);
        if (!(squares <= FLT_MAX)) {
            return squares > FLT_MAX ? TGV_OVERFLOW : TGV_NOT_FINITE;
        }
        *factor = sqrtf(cols / (squares + cols * step->epsilon));
        if (*factor > MOST_DEFERRED_FACTOR) {
            for (size_t col = 0; col < cols; col++) {
                normalised[col] *= *factor;
            }
            *factor = 1;
        }
        x = normalised;
    } else if (repeats > 1) {
        for (size_t head = 0, size = step->head_size; head * size < cols; head++) {
            memcpy(normalised + head * size, x + head / repeats * size, size * sizeof(float));
        }
        x = normalised;
    }
    if (step->product->signs) {
        rotate(step->product, x, normalised);
        x = normalised;
    }
    return step->product->kernel->prepare(x, cols, prepared);
}

/* For the harness, which times preparation apart. */
void tgv_prepare_step(tgv_member *self, const tgv_step *step) {
    for (size_t vector = 0; vector < batch_of(step); vector++) {
        prepare_vector(self, step, x_of(step, vector), self->prepared.start, &(float){0});
    }
}

/* A float sum that has overflowed stays infinite or NaN, so looking at the results is enough. */
TGV_INLINE tgv_status store_rows(const float *sums, const tgv_step *step, const tgv_share *share,
                                 size_t vector) {
    const size_t rows = share->rows, first = vector * step->product->rows + share->first_row;
    const bool gated = step->product->combination == TGV_GATED, has_up = share->piece_count > 1;
    const float *residual = step->residual ? step->residual + first : NULL;
    float *y = step->y + first;
    for (size_t row = 0; row < rows; row += LANES) {
        const lane_mask inside = LANES_BELOW(row, rows);
        lanes value = LOAD(inside, sums + row, 0);
        if (gated) {
            if (!ARE_FINITE(value)) {
                return TGV_OVERFLOW;
            }
            value = TIMES(POSITIVE_PART(value), POSITIVE_PART(value));
            value = has_up ? TIMES(value, LOAD(inside, sums + rows + row, 0)) : value;
        }
        value = residual ? ADD(value, LOAD(inside, residual + row, 0)) : value;
        if (!ARE_FINITE(value)) {
            return TGV_OVERFLOW;
        }
        STORE(inside, y + row, 0, value);
    }
    return TGV_OK;
}

/* Every thread finds the same, so either all of them take a step or none. */
static bool is_sound(const tgv_team *team, const tgv_step *step) {
    const size_t cols = step->product->cols, repeats = repeats_of(step);
    if (step->product->team != team || !step->x || !step->y) {
        return false;
    }
    const size_t given = x_floats(step), batch = batch_of(step);
    if (repeats > 1 && (given * repeats != cols || step->head_size - 1 >= given ||
                        (unsigned)given % (unsigned)step->head_size != 0)) {
        return false;
    }
    const uintptr_t x = (uintptr_t)step->x, x_end = (uintptr_t)(x_of(step, batch - 1) + given);
    const uintptr_t y = (uintptr_t)step->y, y_bytes = batch * step->product->rows * sizeof(float);
    return batch <= TGV_MAX_DIMENSION && (x_end <= y || y + y_bytes <= x);
}

/* Inlined, so that a single vector pays nothing for the loops. */
TGV_INLINE tgv_status multiply_vectors(tgv_member *self, const tgv_step *step, size_t first,
                                       size_t count) {
    const tgv_product *product = step->product;
    const tgv_share *share = &product->shares[self->thread];
    const size_t prepared_bytes =
        count > 1 ? round_up(product->kernel->prepared_bytes(product->cols), LINE_BYTES) : 0;
    const size_t sum_floats = share->rows * (product->combination == TGV_GATED ? 2 : 1);
    float factors[TGV_MAX_BATCH], *const sums = self->sums.start;
    char *const prepared = self->prepared.start;
    tgv_status status = TGV_OK;
    for (size_t v = 0; v < count; v++) {
        status = prepare_vector(self, step, x_of(step, first + v), prepared + v * prepared_bytes,
                                &factors[v]);
        if (status != TGV_OK) {
            return status;
        }
    }
    float *own = sums;
    for (const tgv_piece *piece = share->pieces; piece < share->pieces + share->piece_count;
         own += piece++->rows) {
        tgv_vector vectors[TGV_MAX_BATCH];
        for (size_t v = 0; v < count; v++) {
            vectors[v] = (tgv_vector){prepared + v * prepared_bytes, piece->scale * factors[v],
                                      own + v * sum_floats};
        }
        if (count == 1) {
            product->kernel->run(piece->tiles, piece->rows, product->cols, vectors[0].scale,
                                 prepared, own);
        } else {
            tgv_run_vectors(product->kernel, piece->tiles, product->tile_rows, piece->tile_bytes,
                            piece->rows, product->cols, vectors, count);
        }
        for (size_t v = 0; piece->row_scales && v < count; v++) {
            for (size_t row = 0; row < piece->rows; row++) {
                own[v * sum_floats + row] *= piece->row_scales[row];
            }
        }
    }
    for (size_t v = 0; v < count && status == TGV_OK; v++) {
        status = store_rows(sums + v * sum_floats, step, share, first + v);
    }
    return status;
}

__attribute__((noinline)) static tgv_status multiply_batch(tgv_member *self, const tgv_step *step) {
    tgv_status status = tgv_make_room(self, step->product, least(step->batch, TGV_MAX_BATCH))
                            ? TGV_OK
                            : TGV_NO_MEMORY;
    for (size_t first = 0; first < step->batch && status == TGV_OK; first += TGV_MAX_BATCH) {
        status = multiply_vectors(self, step, first, least(step->batch - first, TGV_MAX_BATCH));
    }
    return status;
}

static tgv_status multiply_share(tgv_member *self, const tgv_step *step) {
    if (!is_sound(self->team, step)) {
        return TGV_BAD_ARGUMENT;
    }
    if (!step->product->shares[self->thread].rows) {
        return TGV_OK;
    }
    return step->batch > 1 ? multiply_batch(self, step) : multiply_vectors(self, step, 0, 1);
}

/* Without a `next` step, the product that followed last time is expected again. The result stands
 * by itself, since the caller may reuse its steps once every thread has arrived. */
tgv_ahead tgv_take_step(tgv_member *self, const tgv_step *step, const tgv_step *next) {
    const tgv_team *team = self->team;
    const tgv_product *coming = next ? next->product : step->product->next;
    __builtin_prefetch(coming);
    __builtin_prefetch(&coming->shares[self->thread]);
    tgv_report(self, multiply_share(self, step));
    if (team->place.threads == 1 || coming->team != team) {
        return (tgv_ahead){0};
    }
    const tgv_share *share = &coming->shares[self->thread];
    tgv_ahead ahead = {.weights = share->start,
                       .weight_bytes = least(share->bytes, team->settings.prefetch_bytes),
                       .pieces = share->pieces};
    if (next && next->gains) {
        ahead.gains = (const char *)next->gains;
        ahead.gain_bytes = coming->cols * sizeof(float);
    }
    return ahead;
}

/* The model counts the prefetches into L2 as the weights that are asked for. */
void tgv_prefetch(const tgv_member *self, tgv_ahead ahead) {
    const size_t line = self->team->line_bytes;
    __builtin_prefetch(ahead.pieces);
    /* A group shares its L2, so each of its threads fetches a part of the gains. */
    for (size_t offset = self->rank * line; offset < ahead.gain_bytes;
         offset += self->peers * line) {
        __builtin_prefetch(ahead.gains + offset);
    }
    for (size_t offset = 0; offset < ahead.weight_bytes; offset += TOGETHER * line) {
        const char *lines = ahead.weights + offset;
        TGV_HIDE(lines);
        TGV_UNROLL
        for (size_t i = 0; i < TOGETHER; i++) {
            __builtin_prefetch(lines + i * line, 0, 2);
        }
    }
}

static void take_steps(tgv_member *self, const void *job, size_t count) {
    for (const tgv_step *step = job; count--; step++) {
        const tgv_ahead ahead = tgv_take_step(self, step, count ? step + 1 : NULL);
        tgv_arrive(self);
        tgv_prefetch(self, ahead);
        if (count) {
            tgv_await(self);
        }
    }
}

tgv_status tgv_run(tgv_team *team, const tgv_step steps[], size_t count) {
    if (!team || (count && !steps)) {
        return TGV_BAD_ARGUMENT;
    }
    for (size_t i = 0; i < count; i++) {
        if (!steps[i].product) {
            return TGV_BAD_ARGUMENT;
        }
    }
    if (count == 0) {
        return TGV_OK;
    }
    tgv_product *first = steps[0].product, *last = steps[count - 1].product;
    if (first->team != team || last->team != team) {
        return TGV_BAD_ARGUMENT;
    }
    if (team->last_used && team->last_used->next != first) {
        team->last_used->next = first;
    }
    team->last_used = last;
    return tgv_dispatch(team, take_steps, steps, count);
}

tgv_status tgv_multiply(tgv_product *product, const float *x, float *y) {
    return tgv_run(product ? product->team : NULL, &(tgv_step){.product = product, .x = x, .y = y},
                   1);
}
