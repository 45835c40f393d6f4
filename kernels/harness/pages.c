/* What the system really gave the arenas: the size of their pages, and where those lie. */
#include "harness.h"

#include <sys/syscall.h>
#include <unistd.h>

static size_t overlap(const tgv_team *team, uintptr_t from, uintptr_t to) {
    size_t bytes = 0;
    for (int thread = 0; thread < team->place.threads; thread++) {
        for (const tgv_chunk *chunk = team->members[thread].arena.last; chunk;
             chunk = chunk->earlier) {
            const uintptr_t start = (uintptr_t)chunk->start > from ? (uintptr_t)chunk->start : from;
            const uintptr_t end = least((uintptr_t)chunk->start + chunk->bytes, to);
            bytes += start < end ? end - start : 0;
        }
    }
    return bytes;
}

/* Reads each mapping's page size and transparent huge pages from smaps; see proc(5). */
double huge_page_share(const tgv_team *team) {
    FILE *smaps = fopen("/proc/self/smaps", "r");
    if (!smaps) {
        return 0;
    }
    char line[512];
    double huge = 0, ours = 0, resident_kib = 0;
    while (fgets(line, sizeof line, smaps)) {
        size_t from, to, kib;
        if (sscanf(line, "%zx-%zx ", &from, &to) == 2) {
            ours = overlap(team, from, to);
        } else if (sscanf(line, "Rss: %zu", &kib) == 1) {
            resident_kib = kib;
        } else if (sscanf(line, "KernelPageSize: %zu", &kib) == 1 && kib * 1024 >= HUGE_BYTES) {
            huge += ours;
        } else if (sscanf(line, "AnonHugePages: %zu", &kib) == 1 && kib) {
            huge += ours * kib / resident_kib;
        }
    }
    fclose(smaps);
    return huge / overlap(team, 0, UINTPTR_MAX);
}

typedef struct {
    atomic_size_t asked, remote;
} page_counts;

/* Without target nodes, move_pages(2) moves nothing and gives each page's node. */
static void count_pages(tgv_member *self, const void *job, size_t unused) {
    page_counts *counts = (page_counts *)job;
    unsigned cpu, own_node;
    const bool knows_node = syscall(SYS_getcpu, &cpu, &own_node, NULL) == 0;
    for (const tgv_chunk *chunk = self->arena.last; knows_node && chunk; chunk = chunk->earlier) {
        for (char *page = chunk->start; page < chunk->start + chunk->bytes; page += HUGE_BYTES) {
            int node = -1;
            if (syscall(SYS_move_pages, 0, 1ul, &page, NULL, &node, 0) == 0 && node >= 0) {
                counts->asked++;
                counts->remote += node != (int)own_node;
            }
        }
    }
    (void)unused;
    tgv_arrive(self);
}

/* 0 where the system does not say. */
double remote_share(tgv_team *team) {
    page_counts counts = {0};
    tgv_dispatch(team, count_pages, &counts, 1);
    return counts.asked ? (double)counts.remote / counts.asked : 0;
}
