/* A clock that only the kernel moves, and a kernel that records its calls in the file `events`.
 *
 * Linked with the harness through --wrap. Built for the host, the harness also reports its loads
 * here, through the hooks of -fsanitize=kernel-address. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "ternary_gemv.h"

enum { PREPARE_NS = 1000, ROW_NS = 300, IDLE_NS = 200000, MOST_BLOCKS = 256 };

void tgv_trace_mark(void);

static FILE *events;
static atomic_long now_ns, calls;
static _Atomic uintptr_t blocks[MOST_BLOCKS], block_ends[MOST_BLOCKS];
static atomic_long loaded[MOST_BLOCKS];

static _Thread_local int is_first_thread;

static int is_caller(void) {
    return is_first_thread;
}

__attribute__((constructor)) static void begin(void) {
    events = fopen("events", "w");
    is_first_thread = 1;
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* A step that calls no kernel takes one fixed time, so that its repetitions stay at 1. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    if (is_caller()) {
        now_ns += atomic_exchange(&calls, 0) ? 0 : IDLE_NS;
        fprintf(events, "clock 0 0\n");
        for (int i = 0; i < MOST_BLOCKS; i++) {
            if (loaded[i]) {
                fprintf(events, "loaded %zu %ld\n", blocks[i], atomic_exchange(&loaded[i], 0));
            }
        }
        tgv_trace_mark();
    }
    *time = (struct timespec){now_ns / 1000000000, now_ns % 1000000000};
    return 0;
}

int __wrap_clock_getres(clockid_t clock, struct timespec *tick) {
    (void)clock;
    *tick = (struct timespec){0, 1};
    return 0;
}

void *__real_mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset);
void *__wrap_mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset) {
    return flags & MAP_HUGETLB ? MAP_FAILED : __real_mmap(at, bytes, access, flags, file, offset);
}

FILE *__real_fopen(const char *path, const char *mode);
FILE *__wrap_fopen(const char *path, const char *mode) {
    const int made_up = strcmp(path, "/proc/self/smaps") == 0 && access("smaps", F_OK) == 0;
    return __real_fopen(made_up ? "smaps" : path, mode);
}

/* The other threads start late, so that a clock that does not wait for them misses their loads. */
void __asan_loadN_noabort(uintptr_t address, size_t bytes) {
    for (int i = 0; i < MOST_BLOCKS && blocks[i]; i++) {
        if (address >= blocks[i] && address < block_ends[i]) {
            if (!is_caller() && address == blocks[i]) {
                usleep(1000);
            }
            loaded[i] += bytes;
        }
    }
}

// clang-format off
#define HOOKS(n) \
    void __asan_load##n##_noabort(uintptr_t address) { __asan_loadN_noabort(address, n); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
    // clang-format on

    void __asan_handle_no_return(void) {}

static size_t prepared_bytes(size_t cols) {
    return tgv_scalar.prepared_bytes(cols);
}

static tgv_status prepare(const float *x, size_t cols, void *prepared) {
    calls++;
    now_ns += PREPARE_NS;
    return tgv_scalar.prepare(x, cols, prepared);
}

/* The other threads are slow, so that the caller would run ahead of them without a barrier. */
static void run(const void *tiles, size_t rows, size_t cols, float scale, const void *prepared,
                float *y) {
    for (int i = 0; i < MOST_BLOCKS; i++) {
        uintptr_t found = 0;
        if (atomic_compare_exchange_strong(&blocks[i], &found, (uintptr_t)tiles) ||
            found == (uintptr_t)tiles) {
            block_ends[i] = (uintptr_t)tiles + rows * cols / 4;
            break;
        }
    }
    fprintf(events, "begin %zu %d\n", (uintptr_t)tiles, !is_caller());
    if (!is_caller()) {
        usleep(300);
    }
    tgv_scalar.run(tiles, rows, cols, scale, prepared, y);
    now_ns += ROW_NS * rows;
    fprintf(events, "end %zu %d\n", (uintptr_t)tiles, !is_caller());
}

const tgv_kernel tgv_under_test = {"row_major_2bit", prepared_bytes, prepare, run, NULL};
