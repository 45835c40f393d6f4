/* What every timed process records about the machine that it ran on. */
#include "harness.h"

#ifdef __aarch64__
#include <sys/auxv.h>
#endif
#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
#endif

#define RAW_FORMAT_VERSION 1
#define A64FX_ID 0x46000010
#define A64FX_FMA_LATENCY 9
#define CHAIN_LENGTH 64

int vector_bits(void) {
#ifdef __ARM_FEATURE_SVE
    return 8 * svcntb();
#else
    return 0;
#endif
}

/* Catches an emulator that nobody declared, such as one started through binfmt_misc. It imitates
 * /proc/cpuinfo, but leaves the /sys of a foreign host as it is. */
bool is_emulated(void) {
#ifdef __aarch64__
    const char *own = "cpu:type:aarch64";
#else
    const char *own = "cpu:type:x86";
#endif
    char line[64];
    return read_line("/sys/devices/system/cpu/modalias", "cpu:type:", line, sizeof line) &&
           !strstr(line, own);
}

/* The implementer and part number in MIDR_EL1, or 0. */
static unsigned cpu_id(void) {
    uint64_t id = 0;
#ifdef __aarch64__
    if (getauxval(AT_HWCAP) & HWCAP_CPUID) {
        __asm__("mrs %0, midr_el1" : "=r"(id));
    }
#endif
    return id & 0xff00fff0;
}

static void print_cpu_name(FILE *stream) {
#ifdef __aarch64__
    fprintf(stream, "%s (implementer 0x%02x, part 0x%03x)",
            cpu_id() == A64FX_ID ? "Fujitsu A64FX" : "Arm", cpu_id() >> 24, cpu_id() >> 4 & 0xfff);
#else
    char line[256], name[128] = "unknown";
    if (read_line("/proc/cpuinfo", "model name", line, sizeof line)) {
        sscanf(line, "model name : %127[^\"\\]", name);
    }
    fputs(name, stream);
#endif
}

static void repeat_barrier(member *self, size_t repetitions) {
    while (repetitions--) {
        barrier(self);
    }
}

/* A dependent register add takes one cycle. Newer cores fold adds of a constant, so hide it. */
static void repeat_add_chain(member *self, size_t repetitions) {
    size_t sum = 0, step = 1;
    __asm__("" : "+r"(step));
    while (self->thread == 0 && repetitions--) {
#pragma GCC unroll 64
        for (int i = 0; i < CHAIN_LENGTH; i++) {
            sum += step;
            __asm__ volatile("" : "+r"(sum));
        }
    }
}

/* On the A64FX an integer result takes longer to reach some pipes than others, so its clock
 * comes from the fixed latency of a multiply-add. */
static void repeat_fma_chain(member *self, size_t repetitions) {
    double sum = 1, factor = 1e-9;
    while (self->thread == 0 && repetitions--) {
#pragma GCC unroll 64
        for (int i = 0; i < CHAIN_LENGTH; i++) {
#ifdef __aarch64__
            __asm__ volatile("fmadd %d0, %d1, %d1, %d0" : "+w"(sum) : "w"(factor));
#endif
        }
    }
    (void)sum, (void)factor;
}

void time_machine(member *self, double sample_seconds, machine_facts *facts) {
    if (self->team->place.threads > 1) {
        time_step(self, repeat_barrier, sample_seconds, &facts->barrier);
    }
    const timed_step chain = cpu_id() == A64FX_ID ? repeat_fma_chain : repeat_add_chain;
    time_step(self, chain, sample_seconds, &facts->cycles);
}

double clock_hz(const machine_facts *facts) {
    const int latency = cpu_id() == A64FX_ID ? A64FX_FMA_LATENCY : 1;
    return latency * CHAIN_LENGTH / median_seconds(&facts->cycles);
}

bool is_pinned(team *crew) {
    return !crew->place.oversubscribed && atomic_load(&crew->strays) == 0;
}

void print_integers(FILE *stream, const char *key, const int *values, int count) {
    fprintf(stream, "\"%s\": [", key);
    for (int i = 0; i < count; i++) {
        fprintf(stream, "%s%d", i ? "," : "", values[i]);
    }
    fprintf(stream, "], ");
}

/* Opens a JSON object with the fields of `Team` in records/schema.py. */
void print_machine(FILE *stream, team *crew, const machine_facts *facts) {
    const int threads = crew->place.threads;
    fprintf(stream, "{\"format\": %d, \"cpu\": \"", RAW_FORMAT_VERSION);
    print_cpu_name(stream);
    fprintf(stream, "\", \"emulated\": %s, \"vector_bits\": %d, ", is_emulated() ? "true" : "false",
            vector_bits());
    print_integers(stream, "cpus", crew->place.cpu, threads);
    print_integers(stream, "groups", crew->place.group, threads);
    fprintf(stream, "\"pinned\": %s, \"pages\": \"%s\", \"huge_page_share\": %.3f, ",
            is_pinned(crew) ? "true" : "false", facts->arenas[0].pages,
            huge_page_share(facts->arenas, threads));
    fprintf(stream, "\"clock_hz\": %.6e, \"barrier_seconds\": %.6e, ", clock_hz(facts),
            threads > 1 ? median_seconds(&facts->barrier) : 0);
}
