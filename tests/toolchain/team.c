/* Uses the library as a program would, on CPUs that are made to look like four NUMA nodes.
 *
 * usage: team THREADS BARRIER PREFETCH_BYTES. It prints a chain's result, from the files q, k, v,
 * o, gate, up and down. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

enum { WIDTH = 24, HEAD = 4, VALUES = 8, INNER = 50, LAYERS = 20 };

static tgv_team *four_nodes(tgv_settings settings) {
    static tgv_placement place;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    assert(tgv_place(&place, "no nodes", &allowed, settings.threads));
    place.groups = 0;
    for (int thread = 0; thread < place.threads; thread++) {
        if (thread == 0 || 4 * thread / place.threads != 4 * (thread - 1) / place.threads) {
            place.first_thread[place.groups++] = thread;
        }
        place.group[thread] = place.groups - 1;
    }
    place.first_thread[place.groups] = place.threads;
    tgv_team *team;
    assert(tgv_team_start(&settings, &place, &team) == TGV_OK);
    return team;
}

static tgv_product *load(tgv_team *team, tgv_combination how, const char *const paths[],
                         int count) {
    tgv_product *product;
    assert(tgv_load(team, &tgv_scalar, how, paths, count, &product) == TGV_OK);
    return product;
}

static void *run_chain(void *team) {
    float *hidden = malloc(WIDTH * sizeof *hidden), qkv[WIDTH + 2 * VALUES], inner[INNER],
          gains[INNER];
    for (int i = 0; i < INNER; i++) {
        gains[i] = 1 + i % 3;
        hidden[i % WIDTH] = i % WIDTH - 9;
    }
    const tgv_step layer[] = {
        {load(team, TGV_STACKED, (const char *[]){"q", "k", "v"}, 3), hidden, qkv, .gains = gains},
        {load(team, TGV_STACKED, (const char *[]){"o"}, 1), qkv + WIDTH + VALUES, hidden,
         .gains = gains, .residual = hidden, .head_size = HEAD, .repeats = WIDTH / VALUES},
        {load(team, TGV_GATED, (const char *[]){"gate", "up"}, 2), hidden, inner, .gains = gains},
        {load(team, TGV_STACKED, (const char *[]){"down"}, 1), inner, hidden, .gains = gains,
         .residual = hidden},
    };
    /* In one call, and in two, between which the caller reads what the others wrote. */
    for (int n = 0; n < LAYERS; n++) {
        assert(tgv_run(team, layer, n % 2 ? 4 : 1) == TGV_OK);
        assert(qkv[WIDTH + 2 * VALUES - 1] == qkv[WIDTH + 2 * VALUES - 1]);
        assert(tgv_run(team, layer + 1, n % 2 ? 0 : 3) == TGV_OK);
    }
    return hidden;
}

int main(int argc, char **argv) {
    assert(argc == 4);
    const tgv_settings settings = {atoi(argv[1]), atoi(argv[2]), atoi(argv[3])};
    tgv_team *first = four_nodes(settings), *second = four_nodes((tgv_settings){.threads = 2});
    pthread_t other;
    pthread_create(&other, NULL, run_chain, second);
    float *hidden = run_chain(first), *again;
    pthread_join(other, (void **)&again);
    assert(memcmp(hidden, again, WIDTH * sizeof *hidden) == 0);
    for (int i = 0; i < WIDTH; i++) {
        printf("%a ", hidden[i]);
    }
    tgv_team_destroy(first);
    tgv_team_destroy(second);
    free(hidden);
    free(again);
}
