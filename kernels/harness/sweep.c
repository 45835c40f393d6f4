/* Times one cell of the sweep: a pass over some products, rotating through copies of it. */
#include "harness.h"

#include <math.h>
#include <unistd.h>

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

#define MAX_PRODUCTS 8

typedef struct {
    double wanted, bound;
} expectation;

/* A file's matrix, stacked on itself to make the ladder's large ones. */
typedef struct {
    tgv_packed stacked;
    const tgv_packed *file;
    const expectation *expected;
    const float *x;
    float *y;
} product;

/* One thread's arena is its tiles of every product, layer and copy, in the order of use. */
typedef struct {
    _Alignas(LINE_BYTES) char *ring;
    void *prepared;
    share shares[MAX_PRODUCTS];
    size_t layer_bytes, next_layer;
} lane;

typedef struct {
    product products[MAX_PRODUCTS];
    int product_count;
    size_t layers, ring_layers;
    double sample_seconds;
    lane lanes[MAX_THREADS];
    machine_facts facts;
    timing pass, load, prepare;
    atomic_size_t wrong_rows;
} cell;

static lane *lane_of(member *self) {
    return &((cell *)self->team->job)->lanes[self->thread];
}

static char *take_layer(const cell *job, lane *own) {
    char *tiles = own->ring + own->next_layer * own->layer_bytes;
    own->next_layer = own->next_layer + 1 == job->ring_layers ? 0 : own->next_layer + 1;
    return tiles;
}

static void copy_share(char *to, const product *from, share own) {
    const char *payload = tgv_tile(from->file, 0);
    for (size_t done = 0; done < own.bytes;) {
        size_t offset = (own.offset + done) % from->file->payload_bytes;
        size_t bytes = from->file->payload_bytes - offset;
        bytes = bytes < own.bytes - done ? bytes : own.bytes - done;
        memcpy(to + done, payload + offset, bytes);
        done += bytes;
    }
}

static void fill_lane(member *self) {
    cell *job = self->team->job;
    lane *own = lane_of(self);
    size_t prepared_bytes = 0;
    for (int p = 0; p < job->product_count; p++) {
        const tgv_packed *matrix = &job->products[p].stacked;
        size_t needed = round_up(tgv_under_test.prepared_bytes(matrix->cols), LINE_BYTES);
        prepared_bytes = needed > prepared_bytes ? needed : prepared_bytes;
        own->shares[p] = share_of(&self->team->place, self->thread, matrix);
        own->layer_bytes += round_up(own->shares[p].bytes, LINE_BYTES);
    }
    arena memory = allocate_arena(prepared_bytes + job->ring_layers * own->layer_bytes);
    job->facts.arenas[self->thread] = memory;
    own->prepared = memset(memory.start, 0, prepared_bytes + 1);
    own->ring = memory.start + prepared_bytes;
    for (size_t layer = 0; layer < job->ring_layers; layer++) {
        char *tiles = take_layer(job, own);
        for (int p = 0; p < job->product_count; p++) {
            copy_share(tiles, &job->products[p], own->shares[p]);
            tiles += round_up(own->shares[p].bytes, LINE_BYTES);
        }
    }
}

static inline void run_layer(member *self, bool with_barriers) {
    const cell *job = self->team->job;
    lane *own = lane_of(self);
    const char *tiles = take_layer(job, own);
    for (int p = 0; p < job->product_count; p++) {
        const product *next = &job->products[p];
        const share *part = &own->shares[p];
        const size_t cols = next->stacked.cols;
        if (part->rows && tgv_under_test.prepare(next->x, cols, own->prepared) == TGV_OK) {
            tgv_under_test.run(tiles, part->rows, cols, next->stacked.scale, own->prepared,
                               next->y + part->first_row);
        }
        tiles += round_up(part->bytes, LINE_BYTES);
        if (with_barriers) {
            barrier(self);
        }
    }
}

/* Counts this thread's wrong rows, and spoils them so that the next check needs a new result. */
static void check_and_spoil(member *self) {
    cell *job = self->team->job;
    size_t wrong = 0;
    for (int p = 0; p < job->product_count; p++) {
        const product *done = &job->products[p];
        const share part = lane_of(self)->shares[p];
        for (size_t row = part.first_row; row < part.first_row + part.rows; row++) {
            const expectation *expected = &done->expected[row % done->file->rows];
            wrong += !(fabs(done->y[row] - expected->wanted) <= expected->bound);
            done->y[row] = NAN;
        }
    }
    atomic_fetch_add(&job->wrong_rows, wrong);
}

static void repeat_pass(member *self, size_t repetitions) {
    const cell *job = self->team->job;
    for (size_t layer = 0; layer < repetitions * job->layers; layer++) {
        run_layer(self, true);
    }
}

/* Loads every byte of whole lines into a register, with the widest loads that the CPU has. */
static void load_lines(const char *start, size_t bytes) {
#ifdef __ARM_FEATURE_SVE
#pragma GCC unroll 4
    for (size_t offset = 0; offset < bytes; offset += svcntb()) {
        __asm__ volatile("" : : "w"(svld1_s8(svptrue_b8(), (const int8_t *)start + offset)));
    }
#else
    typedef long widest __attribute__((vector_size(__BIGGEST_ALIGNMENT__), may_alias));
    for (size_t offset = 0; offset < bytes; offset += LINE_BYTES) {
#pragma GCC unroll 16
        for (size_t i = 0; i < LINE_BYTES / sizeof(widest); i++) {
            widest loaded = ((const volatile widest *)(start + offset))[i];
            (void)loaded;
        }
    }
#endif
}

static void repeat_load(member *self, size_t repetitions) {
    const cell *job = self->team->job;
    lane *own = lane_of(self);
    for (size_t layer = 0; layer < repetitions * job->layers; layer++) {
        load_lines(take_layer(job, own), own->layer_bytes);
    }
}

/* One layer's worth. */
static void repeat_prepare(member *self, size_t repetitions) {
    const cell *job = self->team->job;
    while (repetitions--) {
        for (int p = 0; p < job->product_count; p++) {
            const product *next = &job->products[p];
            tgv_under_test.prepare(next->x, next->stacked.cols, lane_of(self)->prepared);
        }
    }
}

static void time_member(member *self) {
    cell *job = self->team->job;
    fill_lane(self);
    /* The warm-up goes once round the ring, and so proves that every copy holds the weights. */
    for (size_t layer = 0; layer < job->ring_layers; layer++) {
        run_layer(self, false);
        check_and_spoil(self);
    }
    time_step(self, repeat_pass, job->sample_seconds, &job->pass);
    check_and_spoil(self);
    time_step(self, repeat_load, job->sample_seconds, &job->load);
    time_step(self, repeat_prepare, job->sample_seconds / 4, &job->prepare);
    time_machine(self, job->sample_seconds / 4, &job->facts);
}

static product read_product(char **arguments) {
    const tgv_packed *file = read_packed(arguments[0]);
    const size_t stack = parse_count(arguments[3], TGV_MAX_DIMENSION / file->rows);
    if (stack > 1 && file->rows % file->tile_rows != 0) {
        fail("%s cannot be stacked: its last tile is narrower", arguments[0]);
    }
    product made = {.stacked = *file, .file = file};
    made.stacked.rows *= stack;
    made.stacked.payload_bytes *= stack;
    made.x = read_exactly(arguments[1], file->cols * sizeof(float));
    made.expected = read_exactly(arguments[2], file->rows * sizeof(expectation));
    made.y = allocate_lines(made.stacked.rows * sizeof(float));
    return made;
}

static void print_samples(FILE *stream, const char *key, const timing *result) {
    fprintf(stream, "\"%s\": [", key);
    for (int i = 0; i < result->count; i++) {
        fprintf(stream, "%s%.6e", i ? "," : "", result->seconds[i]);
    }
    fprintf(stream, "], ");
}

/* Writes a `Sample` of records/schema.py. */
int time_command(int count, char **arguments) {
    static cell job;
    static team crew = {.pin = true, .work = time_member, .job = &job};
    alarm(parse_count(arguments[1], 1 << 20));
    job.sample_seconds = 1e-6 * parse_count(arguments[2], 1 << 20);
    place_threads_here(&crew.place, parse_count(arguments[3], MAX_THREADS));
    job.layers = parse_count(arguments[4], 1 << 20);
    job.ring_layers = job.layers * parse_count(arguments[5], 1 << 30);
    job.product_count = (count - 6) / 4;
    if (job.product_count > MAX_PRODUCTS) {
        fail("a layer may have at most %d products", MAX_PRODUCTS);
    }
    size_t bytes = 0;
    for (int p = 0; p < job.product_count; p++) {
        job.products[p] = read_product(arguments + 6 + 4 * p);
        bytes += job.layers * job.products[p].stacked.payload_bytes;
    }
    run_team(&crew);

    FILE *stream = begin_output(arguments[0]);
    print_machine(stream, &crew, &job.facts);
    print_samples(stream, "seconds", &job.pass);
    print_samples(stream, "load_seconds", &job.load);
    fprintf(stream, "\"prepare_seconds\": %.6e, \"repetitions\": %zu, \"bytes\": %zu, ",
            job.layers * median_seconds(&job.prepare), job.pass.repetitions, bytes);
    fprintf(stream, "\"wrong_rows\": %zu}\n", atomic_load(&job.wrong_rows));
    finish_output(stream, arguments[0]);
    return 0;
}
