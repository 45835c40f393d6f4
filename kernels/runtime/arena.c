/* A thread's own memory, on 2 MiB pages where the system has them. */
#include "runtime.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_SHIFT 21
/* A new chunk is at least this part of all so far. Its untouched end takes no memory. */
#define GROWTH 2

/* From <numaif.h>, which needs libnuma. */
#define MPOL_LOCAL 4
#define MPOL_MF_MOVE 2

static const char libmpg[] = "libmpg";

static char *map(size_t bytes, int flags) {
    void *start =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static char *map_aligned(size_t bytes) {
    char *start = map(bytes + HUGE_BYTES, 0);
    if (!start) {
        return NULL;
    }
    const size_t before = -(uintptr_t)start % HUGE_BYTES;
    if (before) {
        munmap(start, before);
    }
    munmap(start + before + bytes, HUGE_BYTES - before);
    return start + before;
}

static bool has_libmpg(const tgv_arena *arena) {
    char line[512];
    return arena->last ? arena->last->pages == libmpg
                       : tgv_read_line("/proc/self/maps", "/libmpg", line, sizeof line);
}

static bool grow(tgv_arena *arena, size_t bytes) {
    tgv_chunk made = {.earlier = arena->last};
    made.bytes =
        round_up(bytes > arena->total / GROWTH ? bytes : arena->total / GROWTH, HUGE_BYTES);
    tgv_chunk *kept = malloc(sizeof *kept);
    if (!kept) {
        return false;
    }
    if (has_libmpg(arena)) {
        made.pages = libmpg; /* it backs the C library's allocator with large pages */
        made.start = aligned_alloc(HUGE_BYTES, made.bytes);
        /* Another thread may have used and freed these pages, so they are fetched here. */
        syscall(SYS_mbind, made.start, made.bytes, MPOL_LOCAL, NULL, 0, MPOL_MF_MOVE);
    } else if ((made.start = map(made.bytes, MAP_HUGETLB | HUGE_SHIFT << MAP_HUGE_SHIFT))) {
        made.pages = "hugetlb";
    } else if ((made.start = map_aligned(made.bytes))) {
        made.pages = madvise(made.start, made.bytes, MADV_HUGEPAGE) ? "ordinary" : "transparent";
    }
    if (!made.start) {
        free(kept);
        return false;
    }
    *kept = made;
    *arena = (tgv_arena){.last = kept, .total = arena->total + made.bytes};
    return true;
}

/* Whole cache lines, or NULL. The arena's own thread calls this and is the first to write them,
 * which puts them in its NUMA node. */
void *tgv_allocate(tgv_arena *arena, size_t bytes) {
    bytes = round_up(bytes ? bytes : 1, LINE_BYTES);
    if ((!arena->last || bytes > arena->last->bytes - arena->used) && !grow(arena, bytes)) {
        return NULL;
    }
    arena->used += bytes;
    return arena->last->start + arena->used - bytes;
}

void tgv_release(tgv_arena *arena) {
    for (tgv_chunk *chunk; (chunk = arena->last); free(chunk)) {
        arena->last = chunk->earlier;
        if (chunk->pages == libmpg) {
            free(chunk->start);
        } else {
            munmap(chunk->start, chunk->bytes);
        }
    }
}
