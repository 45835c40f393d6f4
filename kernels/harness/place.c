/* For the model: how the library deals a layer out on a described machine, and what a step runs
 * beside its kernel. No thread is started, and of the packed files only the headers are needed. */
#include "harness.h"

#include <stdlib.h>

/* The work on a share's rows is linear in them, so a longer share is traced only this far. */
#define MOST_TRACED_ROWS 4096

static tgv_packed *read_header(const char *path) {
    return read_exactly(path, sizeof(tgv_packed));
}

static size_t no_bytes(size_t cols) {
    return (void)cols, 0;
}

static tgv_status no_prepare(const float *x, size_t cols, void *prepared) {
    return (void)x, (void)cols, (void)prepared, TGV_OK;
}

static void no_run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                   float *y) {
    (void)tiles, (void)rows, (void)cols, (void)scale, (void)prepared, (void)y;
}

static void no_batch(const void *tiles, size_t rows, size_t cols, const tgv_vector vectors[],
                     size_t count) {
    (void)tiles, (void)rows, (void)cols, (void)vectors, (void)count;
}

static const tgv_kernel no_kernel = {"", no_bytes, no_prepare, no_run, no_batch};

/* A norm takes a longer way with an x of zeros, which no timed chain has. */
static float *ones(size_t count) {
    float *made = allocate_lines(count * sizeof *made);
    for (size_t i = 0; i < count; i++) {
        made[i] = 1;
    }
    return made;
}

/* Traces the fullest thread, with the step itself as the one to prefetch. */
static void print_step(tgv_team *team, const tgv_step *step) {
    tgv_share *shares = step->product->shares, *fullest = shares;
    printf("{\"pieces\": [");
    for (tgv_share *share = shares; share < shares + team->place.threads; share++) {
        printf(share == shares ? "[" : ",[");
        for (size_t i = 0; i < share->piece_count; i++) {
            printf("%s%zu", i ? "," : "", share->pieces[i].rows);
        }
        printf("]");
        fullest = share->rows > fullest->rows ? share : fullest;
    }
    tgv_member *member = &team->members[fullest - shares];
    const double whole = fullest->rows;
    require(tgv_make_room(member, step->product, step->batch) ? TGV_OK : TGV_NO_MEMORY,
            "the trace");
    fullest->rows = least(fullest->rows, MOST_TRACED_ROWS);
    printf("], \"traced_share\": %.9g}", fullest->rows / whole);
    tgv_step traced = *step;
    traced.x =
        step->gains ? ones(step->batch * (step->x_stride + tgv_cols(step->product))) : step->x;
    tgv_trace_mark();
    tgv_prefetch(member, tgv_take_step(member, &traced, &traced));
    tgv_trace_mark();
    require(team->status, "the traced step");
}

static void print_layer(const tgv_placement *place, const layer *each) {
    const tgv_settings settings = tgv_default_settings();
    tgv_team *team = tgv_team_without_threads(&settings, place);
    require(team ? TGV_OK : TGV_NO_MEMORY, "the team");
    tgv_step steps[MAX_PRODUCTS] = {0};
    for (size_t p = 0; p < each->count; p++) {
        const source *from = &each->products[p];
        require(tgv_plan(&no_kernel, from->combination, from->matrices, from->count, place->threads,
                         &steps[p].product),
                from->name);
        steps[p].product->team = team;
        steps[p].batch = each->batch;
        steps[p].x = allocate_lines(each->batch * tgv_cols(steps[p].product) * sizeof(float));
        steps[p].y = allocate_lines(each->batch * tgv_rows(steps[p].product) * sizeof(float));
    }
    if (each->head_size) {
        chain_steps(steps, 1, each->head_size,
                    allocate_lines(each->batch * chain_floats(steps) * sizeof(float)));
    }
    printf("{\"line_bytes\": %zu, ", team->line_bytes);
    print_integers(stdout, "cpus", place->cpu, place->threads);
    print_integers(stdout, "groups", place->group, place->threads);
    printf("\"steps\": [");
    for (size_t p = 0; p < each->count; p++) {
        print_step(team, &steps[p]);
        printf(p + 1 < each->count ? "," : "]}\n");
    }
    tgv_team_destroy(team);
}

/* Prints a line of JSON for each pair of arguments. */
int place_command(int count, char **arguments) {
    static tgv_placement place;
    const cpu_set_t allowed = tgv_parse_cpu_list(arguments[1]);
    for (int next = 2; next < count; next += 2) {
        const int threads = parse_count(arguments[next], 1, MAX_THREADS);
        if (place.threads != threads) {
            require(tgv_place(&place, arguments[0], &allowed, threads) ? TGV_OK : TGV_NO_THREAD,
                    arguments[1]);
        }
        const layer each = read_layer(arguments[next + 1], read_header);
        print_layer(&place, &each);
    }
    return 0;
}
