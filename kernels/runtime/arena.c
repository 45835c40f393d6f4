/* A thread's own memory, on 2 MiB pages where the system has them. */
#include "runtime.h"

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_SHIFT 21
/* A new chunk is at least this part of all so far, which bounds both their number and the waste. */
#define GROWTH 8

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
    } else if ((made.start = map(made.bytes, MAP_HUGETLB | HUGE_SHIFT << MAP_HUGE_SHIFT))) {
        made.pages = "hugetlb";
    } else if ((made.start = map_aligned(made.bytes))) {
        made.pages = madvise(made.start, made.bytes, MADV_HUGEPAGE) ? "ordinary" : "transparent";
    }
    if (!made.start) {
        free(kept);
        return false;
    }
    /* The first thread to write a page decides which NUMA node holds it. */
    for (size_t offset = 0; offset < made.bytes; offset += HUGE_BYTES) {
        made.start[offset] = 0;
    }
    *kept = made;
    *arena = (tgv_arena){.last = kept, .total = arena->total + made.bytes};
    return true;
}

/* Whole cache lines, or NULL. Only the arena's own thread calls this. */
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
