/* From a layer's description to the library's steps, and the `multiply` command that runs them. */
#include "harness.h"

#include <stdlib.h>
#include <sys/stat.h>

#define EPSILON 1e-5f
#define MOST_FILES 64

enum { QKV, O, GATE_UP, DOWN };

/* A file that is named again, as in the ladder's stacks, is read once. */
static const tgv_packed *read_once(const char *path, tgv_packed *(*read)(const char *path)) {
    static struct {
        char path[NAME_BYTES];
        const tgv_packed *packed;
    } known[MOST_FILES];
    static size_t count;
    for (size_t i = 0; i < least(count, MOST_FILES); i++) {
        if (strcmp(known[i].path, path) == 0) {
            return known[i].packed;
        }
    }
    const size_t slot = count++ % MOST_FILES;
    strcpy(known[slot].path, path);
    return known[slot].packed = read(path);
}

layer read_layer(const char *path, tgv_packed *(*read)(const char *path)) {
    layer made = {0};
    FILE *stream = fopen(path, "r");
    require(stream ? TGV_OK : TGV_CANNOT_READ, path);
    bool sound = fscanf(stream, "%255s %zu %zu %zu", made.name, &made.count, &made.head_size,
                        &made.batch) == 4 &&
                 made.count - 1 < MAX_PRODUCTS;
    for (source *each = made.products; sound && each < made.products + made.count; each++) {
        int gated = 0;
        sound = fscanf(stream, "%255s %d %zu", each->name, &gated, &each->count) == 3;
        each->combination = gated ? TGV_GATED : TGV_STACKED;
        each->matrices = allocate_lines(each->count * sizeof *each->matrices);
        for (size_t i = 0; sound && i < each->count; i++) {
            char file[NAME_BYTES];
            sound =
                fscanf(stream, "%255s", file) == 1 && (each->matrices[i] = read_once(file, read));
        }
    }
    if (!sound) {
        fail(EX_IOERR, "%s is damaged", path);
    }
    fclose(stream);
    return made;
}

/* `bytes` for each vector of a batch. A file with just one vector's serves them all. */
void *read_named(const char *name, const char *suffix, size_t bytes, size_t batch) {
    char path[2 * NAME_BYTES];
    snprintf(path, sizeof path, "%s.%s", name, suffix);
    struct stat facts;
    if (batch == 1 || stat(path, &facts) != 0 || (size_t)facts.st_size != bytes) {
        return read_exactly(path, batch * bytes);
    }
    char *one = read_exactly(path, bytes), *all = allocate_lines(batch * bytes);
    for (size_t vector = 0; vector < batch; vector++) {
        memcpy(all + vector * bytes, one, bytes);
    }
    free(one);
    return all;
}

/* Plain steps for that many layers, each at its own address. The layers share their y. */
tgv_step *load_steps(tgv_team *team, const layer *each, size_t layers) {
    tgv_step *steps = allocate_lines(layers * each->count * sizeof *steps);
    for (size_t n = 0; n < layers * each->count; n++) {
        const source *from = &each->products[n % each->count];
        const tgv_step *first = n < each->count ? NULL : &steps[n % each->count];
        require(tgv_load_packed(team, &tgv_under_test, from->combination, from->matrices,
                                from->count, first ? first->product : NULL, &steps[n].product),
                from->name);
        const size_t y_bytes = each->batch * tgv_rows(steps[n].product) * sizeof(float);
        steps[n].y = first ? first->y : allocate_lines(y_bytes);
        steps[n].batch = each->batch;
    }
    return steps;
}

/* The length of a chain's start: the hidden state, then the gains of each product's norm. */
size_t chain_floats(const tgv_step steps[]) {
    size_t floats = tgv_cols(steps[QKV].product);
    for (int p = QKV; p <= DOWN; p++) {
        floats += tgv_cols(steps[p].product);
    }
    return floats;
}

/* Makes plain steps into a text's first token, whose attention returns V. The hidden state ends in
 * the last step's y, and the start is only read, so every pass computes the same. A batch has a
 * start for each vector, and the first one's gains. */
void chain_steps(tgv_step steps[], size_t layers, size_t head_size, const float *start) {
    const size_t width = tgv_cols(steps[QKV].product), queries = tgv_cols(steps[O].product);
    const size_t values = (tgv_rows(steps[QKV].product) - queries) / 2;
    const size_t gain_bytes = (chain_floats(steps) - width) * sizeof(float);
    float *hidden = steps[DOWN].y, *first = allocate_lines(steps->batch * width * sizeof(float));
    for (size_t vector = 0; vector < steps->batch; vector++) {
        memcpy(first + vector * width, start + vector * chain_floats(steps), width * sizeof(float));
    }
    for (tgv_step *at = steps; at < steps + 4 * layers; at += 4) {
        const float *gains = memcpy(allocate_lines(gain_bytes), start + width, gain_bytes);
        for (int p = QKV; p <= DOWN; gains += tgv_cols(at[p++].product)) {
            at[p].gains = gains;
            at[p].epsilon = EPSILON;
        }
        at[QKV].x = at[O].residual = at == steps ? first : hidden;
        at[O].x = at[QKV].y + queries + values;
        at[O].x_stride = tgv_rows(at[QKV].product);
        at[O].head_size = head_size;
        at[O].repeats = queries / values;
        at[GATE_UP].x = at[DOWN].residual = at[O].y = hidden;
        at[DOWN].x = at[GATE_UP].y;
    }
}

/* Writes the last y. */
int multiply_command(int count, char **arguments) {
    (void)count;
    const layer each = read_layer(arguments[5], read_packed);
    const size_t layers = parse_count(arguments[6], 1, 1 << 20);
    allow_seconds(parse_count(arguments[1], 1, 1 << 20));
    tgv_team *team = start_team(parse_settings(arguments + 2));
    tgv_step *steps = load_steps(team, &each, layers), *last = &steps[layers * each.count - 1];
    if (each.head_size) {
        chain_steps(steps, layers, each.head_size,
                    read_named(each.name, "x", chain_floats(steps) * sizeof(float), each.batch));
    } else {
        last->x = read_named(each.products[0].name, "x", tgv_cols(last->product) * sizeof(float),
                             each.batch);
    }
    require(tgv_run(team, steps, layers * each.count), "gave no result");
    allow_seconds(0);
    FILE *stream = begin_output(arguments[0]);
    fwrite(last->y, sizeof(float), each.batch * tgv_rows(last->product), stream);
    finish_output(stream, arguments[0]);
    tgv_team_destroy(team);
    return 0;
}
