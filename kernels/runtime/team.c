/* A persistent team of pinned threads, and its barrier.
 *
 * The caller is thread 0. A barrier has two halves, so that a thread can prefetch between them, and
 * so that the caller can return to its program while the others wait for the next order. */
#include "runtime.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define STACK_BYTES (2 << 20)

/* Just over what a CMG's memory delivers to each of its twelve cores during one barrier. */
#define DEFAULT_PREFETCH_BYTES (48 << 10)

/* Far longer than a balanced team waits, so that a busy thread makes no system call. */
#define SPINS_BEFORE_YIELD (1 << 16)
/* A few milliseconds in all. */
#define YIELDS_BEFORE_SLEEP (1 << 13)
#define ORDERS_BETWEEN_SEATINGS 64

/* Counts only ever rise, and wrap. */
static bool has_reached(atomic_uint *count, unsigned wanted) {
    return (int)(atomic_load_explicit(count, memory_order_acquire) - wanted) >= 0;
}

static bool spin_until(const tgv_team *team, atomic_uint *count, unsigned wanted) {
    for (int spins = team->place.oversubscribed ? 1 : SPINS_BEFORE_YIELD; spins; spins--) {
        if (has_reached(count, wanted)) {
            return true;
        }
    }
    return false;
}

static bool is_last(tgv_counter *counter, unsigned all) {
    return atomic_fetch_add_explicit(&counter->count, 1, memory_order_acq_rel) + 1 == all;
}

void tgv_arrive(tgv_member *self) {
    tgv_team *team = self->team;
    const unsigned round = ++self->round, groups = team->place.groups;
    if (team->place.threads == 1 ||
        !is_last(&team->groups[self->group].arrived, round * self->peers)) {
        return;
    }
    if (team->settings.barrier == TGV_BARRIER_BROADCAST) {
        for (unsigned other = 1; other <= groups; other++) {
            tgv_counter *released = &team->groups[(self->group + other) % groups].released;
            atomic_fetch_add_explicit(&released->count, 1, memory_order_release);
        }
    } else if (groups == 1 || is_last(&team->groups_arrived, round * groups)) {
        atomic_store_explicit(&team->released.count, round, memory_order_release);
    }
}

/* A broadcast count may include a group's next round, but only once all have ended this one. */
void tgv_await(tgv_member *self) {
    tgv_team *team = self->team;
    const bool broadcast = team->settings.barrier == TGV_BARRIER_BROADCAST;
    atomic_uint *count =
        broadcast ? &team->groups[self->group].released.count : &team->released.count;
    const unsigned wanted = self->round * (broadcast ? team->place.groups : 1);
    if (team->place.threads > 1 && !spin_until(team, count, wanted)) {
        while (!has_reached(count, wanted)) {
            sched_yield();
        }
    }
}

/* Keeps the first failure of an order. */
void tgv_report(tgv_member *self, tgv_status status) {
    int none = TGV_OK;
    if (status != TGV_OK) {
        atomic_compare_exchange_strong(&self->team->status, &none, status);
    }
}

/* A sleeper counts itself and then looks; the caller orders and then counts. One sees the other. */
static void await_order(tgv_team *team, unsigned number) {
    if (spin_until(team, &team->order.number, number)) {
        return;
    }
    for (int yields = team->place.oversubscribed ? 1 : YIELDS_BEFORE_SLEEP; yields; yields--) {
        sched_yield();
        if (has_reached(&team->order.number, number)) {
            return;
        }
    }
    pthread_mutex_lock(&team->lock);
    atomic_fetch_add(&team->sleepers, 1);
    while (atomic_load(&team->order.number) != number) {
        pthread_cond_wait(&team->wake, &team->lock);
    }
    atomic_fetch_sub(&team->sleepers, 1);
    pthread_mutex_unlock(&team->lock);
}

static void *serve(void *member) {
    tgv_member *self = member;
    tgv_team *team = self->team;
    /* The first touch puts a group's counters in its own memory. */
    atomic_fetch_add(&team->groups[self->group].arrived.count, 0);
    for (unsigned number = 1;; number++) {
        await_order(team, number);
        if (!team->order.work) {
            return NULL;
        }
        team->order.work(self, team->order.job, team->order.count);
    }
}

static cpu_set_t only(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    return set;
}

/* Moves the caller to the CPU that the others leave free, and gives it its own affinity back. */
void tgv_seat_caller(tgv_team *team) {
    const int cpu = team->place.cpu[0];
    cpu_set_t allowed, seat = only(cpu);
    if (team->place.threads > 1 && sched_getcpu() != cpu &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_ISSET(cpu, &allowed) &&
        sched_setaffinity(0, sizeof seat, &seat) == 0) {
        sched_setaffinity(0, sizeof allowed, &allowed);
    }
}

static void give_order(tgv_team *team, tgv_work *work, const void *job, size_t count) {
    if (atomic_load(&team->sleepers) || team->orders++ % ORDERS_BETWEEN_SEATINGS == 0) {
        tgv_seat_caller(team);
    }
    team->order.work = work;
    team->order.job = job;
    team->order.count = count;
    atomic_fetch_add(&team->order.number, 1);
    if (atomic_load(&team->sleepers)) {
        pthread_mutex_lock(&team->lock);
        pthread_cond_broadcast(&team->wake);
        pthread_mutex_unlock(&team->lock);
    }
}

tgv_status tgv_dispatch(tgv_team *team, tgv_work *work, const void *job, size_t count) {
    give_order(team, work, job, count);
    work(team->members, job, count);
    tgv_await(team->members);
    return atomic_load(&team->status) == TGV_OK ? TGV_OK : atomic_exchange(&team->status, TGV_OK);
}

typedef struct {
    void (*work)(int thread, int threads, void *job);
    void *job;
} users_work;

static void do_users_work(tgv_member *self, const void *job, size_t count) {
    const users_work *user = job;
    (void)count;
    user->work(self->thread, self->team->place.threads, user->job);
    tgv_arrive(self);
}

void tgv_each_thread(tgv_team *team, void (*work)(int thread, int threads, void *job), void *job) {
    if (team && work) {
        tgv_dispatch(team, do_users_work, &(users_work){work, job}, 1);
    }
}

static size_t groups_mapping_bytes(const tgv_placement *place) {
    return (place->groups + 1) * sizeof(tgv_group);
}

tgv_team *tgv_team_without_threads(const tgv_settings *settings, const tgv_placement *place) {
    const size_t bytes = sizeof(tgv_team) + place->threads * sizeof(tgv_member);
    tgv_team *team = aligned_alloc(LINE_BYTES, bytes);
    void *mapping = team ? mmap(NULL, groups_mapping_bytes(place), PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;
    if (mapping == MAP_FAILED) {
        free(team);
        return NULL;
    }
    memset(team, 0, bytes);
    const long line_bytes = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
    team->settings = *settings;
    team->line_bytes = line_bytes > 0 ? line_bytes : 64;
    team->groups_mapping = mapping;
    team->groups = (tgv_group *)round_up((uintptr_t)mapping, sizeof(tgv_group));
    team->place = *place;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->wake, NULL);
    for (int thread = 0; thread < place->threads; thread++) {
        const int group = place->group[thread], first = place->first_thread[group];
        team->members[thread] = (tgv_member){.team = team,
                                             .thread = thread,
                                             .group = group,
                                             .rank = thread - first,
                                             .peers = place->first_thread[group + 1] - first};
    }
    return team;
}

tgv_status tgv_team_start(const tgv_settings *settings, const tgv_placement *place,
                          tgv_team **made) {
    tgv_team *team = tgv_team_without_threads(settings, place);
    if (!team) {
        return TGV_NO_MEMORY;
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (; team->started + 1 < place->threads; team->started++) {
        tgv_member *member = &team->members[team->started + 1];
        const cpu_set_t own = only(place->cpu[member->thread]);
        if (pthread_attr_setaffinity_np(&attributes, sizeof own, &own) != 0 ||
            pthread_create(&member->handle, &attributes, serve, member) != 0) {
            break;
        }
    }
    pthread_attr_destroy(&attributes);
    if (team->started + 1 < place->threads) {
        tgv_team_destroy(team);
        return TGV_NO_THREAD;
    }
    *made = team;
    return TGV_OK;
}

tgv_settings tgv_default_settings(void) {
    return (tgv_settings){0, TGV_BARRIER_COUNTERS, DEFAULT_PREFETCH_BYTES};
}

tgv_status tgv_team_create(const tgv_settings *settings, tgv_team **team) {
    const tgv_settings chosen = settings ? *settings : tgv_default_settings();
    if (!team) {
        return TGV_BAD_ARGUMENT;
    }
    *team = NULL;
    if (chosen.threads < 0 || chosen.threads > MAX_THREADS ||
        (unsigned)chosen.barrier > TGV_BARRIER_BROADCAST) {
        return TGV_BAD_ARGUMENT;
    }
    cpu_set_t allowed;
    tgv_placement place;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
        !tgv_place(&place, "/sys/devices/system/node", &allowed, chosen.threads)) {
        return TGV_NO_THREAD;
    }
    return tgv_team_start(&chosen, &place, team);
}

void tgv_team_destroy(tgv_team *team) {
    if (!team) {
        return;
    }
    give_order(team, NULL, NULL, 0);
    for (int thread = 1; thread <= team->started; thread++) {
        pthread_join(team->members[thread].handle, NULL);
    }
    for (int thread = 0; thread < team->place.threads; thread++) {
        tgv_release(&team->members[thread].arena);
    }
    for (tgv_product *product; (product = team->last_loaded); free(product)) {
        team->last_loaded = product->loaded_earlier;
    }
    munmap(team->groups_mapping, groups_mapping_bytes(&team->place));
    pthread_mutex_destroy(&team->lock);
    pthread_cond_destroy(&team->wake);
    free(team);
}
