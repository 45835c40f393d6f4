/* Times a step that the whole team runs, with repetitions fitted to the timer. */
#include "harness.h"

#include <stdlib.h>
#include <time.h>

#define TICKS_PER_SAMPLE 1000
#define MOST_GROWTH 64

/* A slow step gets fewer samples: no more are begun after this many sample lengths. */
#define BUDGET_IN_SAMPLES 40

static double in_seconds(struct timespec time) {
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return in_seconds(time);
}

/* A run that is too short to trust becomes warm-up, and so do the samples before it. */
static void record(timing *result, double elapsed, double wanted) {
    if (elapsed < wanted / 2) {
        double growth = elapsed * MOST_GROWTH > wanted ? wanted / elapsed : MOST_GROWTH;
        result->repetitions *= growth;
        result->count = 0;
        return;
    }
    result->seconds[result->count++] = elapsed / result->repetitions;
    double spent = 0;
    for (int i = 0; i < result->count; i++) {
        spent += result->seconds[i] * result->repetitions;
    }
    /* One long run may be a hiccup, so the budget ends the series only from the second. */
    result->done =
        result->count == MAX_SAMPLES || (result->count > 1 && spent > BUDGET_IN_SAMPLES * wanted);
}

/* Every member calls this. Thread 0 holds the clock, and the barriers publish its decisions. */
void time_step(member *self, timed_step step, double sample_seconds, timing *result) {
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    const double least = TICKS_PER_SAMPLE * in_seconds(tick);
    if (self->thread == 0) {
        *result = (timing){.repetitions = 1};
    }
    for (barrier(self); !result->done; barrier(self)) {
        const size_t repetitions = result->repetitions;
        const double start = self->thread == 0 ? now() : 0;
        barrier(self);
        step(self, repetitions);
        barrier(self);
        if (self->thread == 0) {
            record(result, now() - start, sample_seconds > least ? sample_seconds : least);
        }
    }
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_seconds(const timing *result) {
    timing sorted = *result;
    qsort(sorted.seconds, sorted.count, sizeof *sorted.seconds, ascending);
    return (sorted.seconds[(sorted.count - 1) / 2] + sorted.seconds[sorted.count / 2]) / 2;
}
