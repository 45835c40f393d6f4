/* usage: runtime THREADS FILE. Prints the seconds of a product as a step of tgv_run, of the
 * kernel's own calls on the same shares with one barrier, of a barrier alone, and of a call of
 * tgv_multiply. Rounds are interleaved. */
#include "../kernels/harness/harness.h"

#include <stdlib.h>

#define ROUNDS 15
#define SAMPLE_SECONDS 1e-3

/* As many steps a call as a token pass of 30 layers has. */
#define STEPS 120

static void as_steps(tgv_team *team, void *job, size_t repetitions) {
    for (size_t now; repetitions; repetitions -= now) {
        now = least(repetitions, STEPS);
        require(tgv_run(team, job, now), "the steps");
    }
}

static void as_calls(tgv_team *team, void *job, size_t repetitions) {
    const tgv_step *step = job;
    (void)team;
    while (repetitions--) {
        require(tgv_multiply(step->product, step->x, step->y), "the product");
    }
}

static void own_calls(tgv_member *self, const void *job, size_t repetitions) {
    const tgv_step *step = job;
    const tgv_share *share = step ? &step->product->shares[self->thread] : NULL;
    while (repetitions--) {
        if (share && share->rows) {
            const size_t cols = step->product->cols;
            tgv_under_test.prepare(step->x, cols, self->prepared.start);
            tgv_under_test.run(share->start, share->rows, cols, 1, self->prepared.start,
                               step->y + share->first_row);
        }
        tgv_arrive(self);
        if (repetitions) {
            tgv_await(self);
        }
    }
}

int main(int argc, char **argv) {
    tgv_team *team = start_team(parse_settings((char *[]){argv[1], "-", "-"}));
    tgv_step step = {0};
    require(tgv_load(team, &tgv_under_test, TGV_STACKED, (const char **)&argv[argc - 1], 1,
                     &step.product),
            argv[argc - 1]);
    step.x = allocate_lines(tgv_cols(step.product) * sizeof(float));
    step.y = allocate_lines(tgv_rows(step.product) * sizeof(float));
    static tgv_step steps[STEPS];
    for (size_t n = 0; n < STEPS; n++) {
        steps[n] = step;
    }
    for (int round = 0; round < ROUNDS; round++) {
        printf("%g ", median_seconds(time_calls(as_steps, team, steps, SAMPLE_SECONDS)));
        printf("%g ", median_seconds(time_work(own_calls, team, &step, SAMPLE_SECONDS)));
        printf("%g ", median_seconds(time_work(own_calls, team, NULL, SAMPLE_SECONDS)));
        printf("%g\n", median_seconds(time_calls(as_calls, team, &step, SAMPLE_SECONDS)));
    }
    tgv_team_destroy(team);
}
