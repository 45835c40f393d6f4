/* Which CPU each thread gets. */
#include "runtime.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NODES 256

/* Fugaku's assistant cores form NUMA nodes of one or two CPUs beside the CMGs' twelve. */
#define ASSISTANT_RATIO 4

/* Linux's list format, such as "0-1,12-59". */
cpu_set_t tgv_parse_cpu_list(const char *text) {
    cpu_set_t set;
    CPU_ZERO(&set);
    while (*text >= '0' && *text <= '9') {
        char *end;
        long first = strtol(text, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++) {
            CPU_SET(cpu, &set);
        }
        text = end + (*end == ',');
    }
    return set;
}

/* Lists the allowed CPUs of the nodes that have at least `least` CPUs, node by node. */
static int list_cpus(const cpu_set_t *nodes, const cpu_set_t *allowed, int least, int *cpus,
                     int *node_of) {
    int count = 0;
    for (int node = 0; node < MAX_NODES; node++) {
        int size = CPU_COUNT(&nodes[node]);
        for (int cpu = 0; size && size >= least && cpu < CPU_SETSIZE; cpu++) {
            if (CPU_ISSET(cpu, &nodes[node]) && CPU_ISSET(cpu, allowed) && count < MAX_THREADS) {
                node_of[count] = node;
                cpus[count++] = cpu;
            }
        }
    }
    return count;
}

/* Fills one group after another, so that 12 threads are one CMG. 0 threads take every CPU. */
bool tgv_place(tgv_placement *place, const char *node_dir, const cpu_set_t *allowed, int threads) {
    cpu_set_t nodes[MAX_NODES];
    int largest = 0;
    for (int node = 0; node < MAX_NODES; node++) {
        char path[PATH_MAX], list[4096];
        snprintf(path, sizeof path, "%s/node%d/cpulist", node_dir, node);
        nodes[node] = tgv_parse_cpu_list(tgv_read_line(path, "", list, sizeof list) ? list : "");
        largest = CPU_COUNT(&nodes[node]) > largest ? CPU_COUNT(&nodes[node]) : largest;
    }
    int cpus[MAX_THREADS], node_of[MAX_THREADS];
    int count = list_cpus(nodes, allowed, largest / ASSISTANT_RATIO, cpus, node_of);
    if (count == 0) { /* a kernel without NUMA, or nothing but assistant cores */
        nodes[0] = *allowed;
        memset(nodes + 1, 0, sizeof nodes - sizeof *nodes);
        count = list_cpus(nodes, allowed, 1, cpus, node_of);
    }
    if (count == 0) {
        return false;
    }

    threads = threads ? threads : count;
    *place = (tgv_placement){.threads = threads, .oversubscribed = threads > count};
    for (int thread = 0, node = -1; thread < threads; thread++) {
        int slot = place->oversubscribed ? thread * count / threads : thread;
        if (node_of[slot] != node) {
            node = node_of[slot];
            place->first_thread[place->groups++] = thread;
        }
        place->cpu[thread] = cpus[slot];
        place->group[thread] = place->groups - 1;
    }
    place->first_thread[place->groups] = threads;
    return true;
}
