/* usage: runtime THREADS FILE. Prints the seconds of a product through the library, of the kernel's
 * own calls on the same shares with one barrier, and of a barrier alone. Rounds are interleaved. */
#include "../kernels/harness/harness.h"

#include <stdlib.h>

#define ROUNDS 15
#define SAMPLE_SECONDS 1e-3

static void through_library(tgv_team *team, void *job, size_t repetitions) {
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
    for (int round = 0; round < ROUNDS; round++) {
        printf("%g ", median_seconds(time_calls(through_library, team, &step, SAMPLE_SECONDS)));
        printf("%g ", median_seconds(time_work(own_calls, team, &step, SAMPLE_SECONDS)));
        printf("%g\n", median_seconds(time_work(own_calls, team, NULL, SAMPLE_SECONDS)));
    }
    tgv_team_destroy(team);
}
