/* Runs a team's pieces one after another, with every buffer against a guard region. */
#include "harness.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define GUARD_BYTES ((size_t)1 << 20)
#define PREPARED_ALIGNMENT 16
#define MOST_VECTORS 64
#define POISON 0xff /* as a float, a NaN */

enum { TILES, X, PREPARED, Y, BUFFERS };
static const char *const buffer_names[BUFFERS] = {"the tiles", "x", "the prepared buffer", "y"};

typedef struct {
    char *mapping, *start;
    size_t bytes, open_bytes;
} guarded;

typedef struct {
    const tgv_packed *packed;
    const float *x;
    float *y;
    size_t batch;
    bool guard_front;
    int status;
} request;

static guarded buffers[BUFFERS];

/* A buffer that starts or ends exactly at an inaccessible page. */
static guarded guard(size_t bytes, bool front) {
    guarded made = {.bytes = bytes, .open_bytes = round_up(bytes, sysconf(_SC_PAGESIZE))};
    made.mapping = mmap(NULL, made.open_bytes + 2 * GUARD_BYTES, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made.mapping == MAP_FAILED ||
        mprotect(made.mapping + GUARD_BYTES, made.open_bytes, PROT_READ | PROT_WRITE) != 0) {
        fail(EX_OSERR, "out of memory, asking for %zu bytes", bytes);
    }
    memset(made.mapping + GUARD_BYTES, POISON, made.open_bytes);
    made.start = made.mapping + GUARD_BYTES + (front ? 0 : made.open_bytes - bytes);
    return made;
}

static void make_read_only(const guarded *buffer) {
    mprotect(buffer->mapping + GUARD_BYTES, buffer->open_bytes, PROT_READ);
}

static guarded guarded_copy(const void *source, size_t bytes, bool front) {
    guarded made = guard(bytes, front);
    memcpy(made.start, source, bytes);
    make_read_only(&made);
    return made;
}

static void name_fault(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    for (int i = 0; i < BUFFERS; i++) {
        const guarded *near = &buffers[i];
        size_t into = (uintptr_t)fault->si_addr - (uintptr_t)near->mapping;
        if (near->mapping && into < near->open_bytes + 2 * GUARD_BYTES) {
            ptrdiff_t offset = (char *)fault->si_addr - near->start;
            fail(EX_SOFTWARE, "%s byte %td of %s, which has %zu bytes",
                 (size_t)offset < near->bytes ? "wrote to read-only" : "read or wrote outside, at",
                 offset, buffer_names[i], near->bytes);
        }
    }
    fail(EX_SOFTWARE, "crashed with a segmentation fault at address %p", fault->si_addr);
}

static void require_own_bits(const tgv_piece *piece, size_t cols, const tgv_vector *vector) {
    float *alone = allocate_lines(piece->rows * sizeof *alone);
    tgv_under_test.run(buffers[TILES].start, piece->rows, cols, piece->scale, vector->prepared,
                       alone);
    if (memcmp(alone, vector->y, piece->rows * sizeof *alone) != 0) {
        fail(EX_SOFTWARE, "a vector of a batch got other bits than it gets by itself");
    }
    free(alone);
}

/* Each piece has its own y too, so that a write to a neighbour's rows cannot hide. */
static void run_piece(request *job, const tgv_piece *piece) {
    const size_t cols = job->packed->cols, batch = job->batch;
    const size_t prepared_bytes = round_up(tgv_under_test.prepared_bytes(cols), PREPARED_ALIGNMENT);
    const bool front = job->guard_front;
    buffers[TILES] = guard(piece->bytes, front);
    tgv_cut(job->packed, piece, buffers[TILES].start);
    make_read_only(&buffers[TILES]);
    buffers[X] = guarded_copy(job->x, batch * cols * sizeof(float), front);
    buffers[PREPARED] = guard(batch * prepared_bytes, front);
    buffers[Y] = guard(batch * piece->rows * sizeof(float), front);
    const float *const x = (const float *)buffers[X].start;
    float *const y = (float *)buffers[Y].start;
    char *const prepared = buffers[PREPARED].start;
    tgv_vector vectors[MOST_VECTORS];
    for (size_t v = 0; v < batch; v++) {
        vectors[v] = (tgv_vector){prepared + v * prepared_bytes, piece->scale, y + v * piece->rows};
    }

    tgv_trace_mark();
    int status = tgv_under_test.prepare(x, cols, prepared);
    for (size_t v = 1; v < batch; v++) {
        status |= tgv_under_test.prepare(x + v * cols, cols, prepared + v * prepared_bytes);
    }
    tgv_trace_mark();
    make_read_only(&buffers[PREPARED]);
    if (status == TGV_OK && batch == 1) {
        tgv_trace_mark();
        tgv_under_test.run(buffers[TILES].start, piece->rows, cols, piece->scale, prepared, y);
        tgv_trace_mark();
    } else if (status == TGV_OK) {
        tgv_trace_mark();
        tgv_run_vectors(&tgv_under_test, buffers[TILES].start, job->packed->tile_rows,
                        piece->tile_bytes, piece->rows, cols, vectors, batch);
        tgv_trace_mark();
    }
    job->status |= status;
    for (size_t v = 0; v < batch; v++) {
        if (status == TGV_OK && batch > 1 && job->guard_front) {
            require_own_bits(piece, cols, &vectors[v]);
        }
        memcpy(job->y + v * job->packed->rows + piece->first_row, vectors[v].y,
               piece->rows * sizeof(float));
    }
    for (int i = 0; i < BUFFERS; i++) {
        munmap(buffers[i].mapping, buffers[i].open_bytes + 2 * GUARD_BYTES);
    }
}

/* The output is two int32, the status and the vector length, and then y for each guarded side. */
static void run_request(char **arguments, size_t seconds) {
    const int threads = parse_count(arguments[3], 1, MAX_THREADS);
    const size_t sides = parse_count(arguments[4], 1, 2);
    const size_t batch = parse_count(arguments[5], 1, MOST_VECTORS);
    tgv_packed *packed = read_packed(arguments[0]);
    tgv_product *plan;
    require(
        tgv_plan(&tgv_under_test, TGV_STACKED, &(const tgv_packed *){packed}, 1, threads, &plan),
        arguments[0]);
    float *x = read_exactly(arguments[1], batch * packed->cols * sizeof *x);
    const size_t y_bytes = sides * batch * packed->rows * sizeof(float);
    float *y = memset(allocate_lines(y_bytes), POISON, y_bytes);

    allow_seconds(seconds);
    int32_t header[] = {TGV_OK, vector_bits()};
    for (size_t side = 0; side < sides; side++) {
        request job = {packed, x, y + side * batch * packed->rows, batch, .guard_front = side == 1};
        for (const tgv_share *share = plan->shares; share < plan->shares + threads; share++) {
            if (share->rows) {
                run_piece(&job, share->pieces);
            }
        }
        header[0] |= job.status;
    }
    allow_seconds(0);
    FILE *stream = begin_output(arguments[2]);
    fwrite(header, sizeof header, 1, stream);
    fwrite(y, y_bytes, 1, stream);
    finish_output(stream, arguments[2]);
    free(y);
    free(x);
    free(plan);
    free(packed);
}

int guard_command(int count, char **arguments) {
    struct sigaction on_fault = {.sa_sigaction = name_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &on_fault, NULL);
    for (int next = 1; next < count; next += 6) {
        run_request(arguments + next, parse_count(arguments[0], 1, 1 << 20));
    }
    return 0;
}
