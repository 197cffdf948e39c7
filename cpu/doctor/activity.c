#include "cpu/doctor/activity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

static const double WORKING = 0.05; // the least demand of a working thread
static const double CROWDED = 1.25; // demand on one CPU

typedef struct {
    const cb_thread_counters *thread;
    double running, queued, demand, on_disk;
} thread_load;

typedef struct {
    const cb_sample *before, *after;
    thread_load *loads, *loads_end; // for the threads of `after`
    cb_activity *activity;
} interval;

// Some counters step back: iowait, and any whose owner was replaced.
static double growth(double before, double after) {
    return fmax(after - before, 0);
}

static double rate(const interval *in, double before, double after) {
    return growth(before, after) / in->activity->seconds;
}

// One that began meanwhile started from zero.
static const cb_process_counters *earlier(const interval *in, const cb_process_counters *now) {
    static const cb_process_counters zero;
    const cb_process_counters *then = cb_sample_process(in->before, now->task.id);
    return then && then->task.start_time == now->task.start_time ? then : &zero;
}

static cb_consumer consumer(const cb_process_counters *process, double load) {
    cb_consumer named = {.pid = process->task.id, .load = load};
    memcpy(named.name, process->task.name, sizeof named.name);
    return named;
}

static thread_load load_of(const interval *in, const cb_thread_counters *now) {
    static const cb_thread_counters zero;
    const cb_thread_counters *then = cb_sample_thread(in->before, now->task.id);
    if (!then || then->task.start_time != now->task.start_time)
        then = &zero;
    thread_load load = {now, .running = fmin(rate(in, then->task.running, now->task.running), 1)};
    load.queued = fmin(rate(in, fmax(then->queued, 0), now->queued), 1 - load.running);
    load.demand = load.running + load.queued;
    // The kernel adds a wait to the count only once it is over.
    if (then->task.state == 'R' && now->task.state == 'R' && then->sleeps == now->sleeps) {
        load.demand = 1;
        if (now->queued < 0 || load.running == 0)
            load.queued = 1 - load.running;
    }
    load.on_disk = fmin(rate(in, then->task.on_disk, now->task.on_disk), 1 - load.demand);
    if (then->task.state == 'D' && now->task.state == 'D')
        load.on_disk = 1 - load.demand;
    return load;
}

static bool is_bound_to(const thread_load *load, int cpu) {
    return hwloc_bitmap_weight(load->thread->mask) == 1 &&
           hwloc_bitmap_first(load->thread->mask) == cpu;
}

static void sum_threads(const interval *in) {
    cb_activity *a = in->activity;
    int bound = 0;
    for (const thread_load *load = in->loads; load < in->loads_end; load++) {
        a->threads++;
        a->working_threads += load->demand >= WORKING;
        bound += load->demand >= WORKING && hwloc_bitmap_weight(load->thread->mask) == 1;
        a->watched.load += load->running;
        a->demand += load->demand;
        a->queued += load->queued;
        a->on_disk += load->on_disk;
        a->top_demand = fmax(a->top_demand, load->demand);
        a->top_queued = fmax(a->top_queued, load->queued);
    }
    a->pinned = bound > 0 && bound == a->working_threads;
}

static double demand_of(const interval *in, int process) {
    double demand = 0;
    for (const thread_load *load = in->loads; load < in->loads_end; load++)
        demand += load->thread->process == process ? load->demand : 0;
    return demand;
}

static void add_masks(const interval *in, int process) {
    for (const thread_load *load = in->loads; load < in->loads_end; load++)
        if (load->thread->process == process)
            hwloc_bitmap_or(in->activity->mask, in->activity->mask, load->thread->mask);
}

static void describe_worker(const interval *in) {
    cb_activity *a = in->activity;
    double top = 0;
    for (const thread_load *load = in->loads; load < in->loads_end; load++)
        top = fmax(top, load->thread->process == a->worker.pid ? load->demand : 0);
    for (const thread_load *load = in->loads; load < in->loads_end; load++) {
        const bool works = load->thread->process == a->worker.pid && load->demand >= WORKING;
        a->worker_threads += works;
        a->worker_main_threads += works && load->demand >= top / 2;
    }
    const char state = cb_sample_process(in->after, a->worker.pid)->task.state;
    a->worker_is_stopped = state == 'T' || state == 't';
    add_masks(in, a->worker.pid);
}

static double tree_seconds(const cb_sample *sample) {
    double seconds = 0;
    for (size_t i = 0; i < sample->process_count; i++) {
        const cb_process_counters *process = &sample->processes[i];
        seconds += process->is_watched ? process->task.running + process->task.reaped : 0;
    }
    return seconds;
}

static void sum_processes(const interval *in) {
    cb_activity *a = in->activity;
    for (size_t i = 0; i < in->after->process_count; i++) {
        const cb_process_counters *now = &in->after->processes[i], *then = earlier(in, now);
        if (!now->is_watched)
            continue;
        a->processes++;
        a->disk_bytes += rate(in, (double)then->disk_bytes, (double)now->disk_bytes);
        a->major_faults +=
            rate(in, (double)then->task.major_faults, (double)now->task.major_faults);
        a->swapped_bytes += now->swapped_bytes;
        const double demand = demand_of(in, now->task.id);
        if (demand < WORKING)
            continue;
        a->working_processes++;
        add_masks(in, now->task.id);
        if (demand > a->worker.load)
            a->worker = consumer(now, demand);
    }
    describe_worker(in);

    // Threads and children that ended meanwhile have left their time only in these coarse totals.
    const double total = rate(in, tree_seconds(in->before), tree_seconds(in->after));
    a->demand += growth(a->watched.load, total);
    a->watched.load = fmax(a->watched.load, total);
}

// All that was busy counts as the others' for now.
static cb_cpu_load load_between(const cb_cpu_counters *then, const cb_cpu_counters *now) {
    const double busy = growth((double)then->busy, (double)now->busy);
    const double idle = growth((double)then->idle, (double)now->idle);
    const double on_disk = growth((double)then->on_disk, (double)now->on_disk);
    const double stolen = growth((double)then->stolen, (double)now->stolen);
    const double all = fmax(busy + idle + on_disk + stolen, 1);
    return (cb_cpu_load){now->cpu, .others = busy / all, .on_disk = on_disk / all,
                         .stolen = stolen / all};
}

static void measure_cpus(const interval *in) {
    cb_activity *a = in->activity;
    for (size_t now = 0, then = 0; now < in->after->cpu_count; now++) {
        const int cpu = in->after->cpus[now].cpu;
        while (then < in->before->cpu_count && in->before->cpus[then].cpu < cpu)
            then++;
        if (then == in->before->cpu_count || in->before->cpus[then].cpu != cpu)
            continue; // it was offline
        cb_cpu_load *load = &a->cpus[a->cpu_count++];
        *load = load_between(&in->before->cpus[then], &in->after->cpus[now]);
        load->allowed = hwloc_bitmap_iszero(a->mask) || hwloc_bitmap_isset(a->mask, (unsigned)cpu);
    }
}

static void claim(cb_cpu_load *cpu, double load) {
    load = fmin(load, cpu->others);
    cpu->own += load;
    cpu->others -= load;
}

// The kernel records only where a thread ran last. What does not fit there is spread over the rest.
static void place_own_load(const interval *in) {
    cb_activity *a = in->activity;
    double unplaced = a->watched.load, spare = 0;
    for (cb_cpu_load *cpu = a->cpus; cpu < a->cpus + a->cpu_count; cpu++) {
        for (const thread_load *load = in->loads; load < in->loads_end; load++)
            claim(cpu, load->thread->task.last_cpu == cpu->cpu ? load->running : 0);
        unplaced -= cpu->own;
        spare += cpu->allowed ? cpu->others : 0;
    }
    for (cb_cpu_load *cpu = a->cpus; cpu < a->cpus + a->cpu_count; cpu++)
        if (cpu->allowed && unplaced > 0 && spare > 0)
            claim(cpu, cpu->others * unplaced / spare);
}

static void check_crowding(const interval *in, int cpu) {
    double demand = 0;
    int threads = 0;
    for (const thread_load *load = in->loads; load < in->loads_end; load++) {
        if (load->demand >= WORKING && is_bound_to(load, cpu)) {
            demand += load->demand;
            threads++;
        }
    }
    if (demand > CROWDED && threads > in->activity->crowded_threads) {
        in->activity->crowded_cpu = cpu;
        in->activity->crowded_threads = threads;
    }
}

static void sum_cpus(const interval *in) {
    cb_activity *a = in->activity;
    double on_disk = 0;
    for (const cb_cpu_load *cpu = a->cpus; cpu < a->cpus + a->cpu_count; cpu++) {
        if (!cpu->allowed)
            continue;
        a->others += cpu->others;
        a->stolen += cpu->stolen;
        a->idle += 1 - cpu->own - cpu->others - cpu->stolen;
        on_disk += cpu->on_disk;
        check_crowding(in, cpu->cpu);
    }
    // A CPU's wait for a disk may be anybody's, so it counts only for a process tree that uses one.
    if (a->disk_bytes >= 1e5)
        a->on_disk = fmax(a->on_disk, fmin(on_disk, a->threads - a->demand));
}

static void find_competitors(const interval *in) {
    cb_activity *a = in->activity;
    for (size_t i = 0; i < in->after->process_count; i++) {
        const cb_process_counters *now = &in->after->processes[i];
        const bool is_elsewhere =
            now->task.threads == 1 && !hwloc_bitmap_isset(a->mask, (unsigned)now->task.last_cpu);
        cb_consumer competitor =
            consumer(now, rate(in, earlier(in, now)->task.running, now->task.running));
        if (now->is_watched || is_elsewhere || competitor.load < WORKING)
            continue;
        for (cb_consumer *place = a->competitors; place < a->competitors + CB_COUNT(a->competitors);
             place++) {
            if (competitor.load > place->load) {
                const cb_consumer displaced = *place;
                *place = competitor;
                competitor = displaced;
            }
        }
    }
}

static void find_throttling(const interval *in) {
    const cb_throttlings *before = &in->before->throttlings, *after = &in->after->throttlings;
    cb_throttling *worst = &in->activity->throttling;
    for (const cb_throttling *now = after->groups; now < after->groups + after->count; now++) {
        for (const cb_throttling *then = before->groups; then < before->groups + before->count;
             then++) {
            if (strcmp(then->file, now->file) != 0 || now->periods <= then->periods ||
                now->throttled <= then->throttled + worst->throttled)
                continue;
            *worst = *now;
            worst->periods -= then->periods;
            worst->throttled -= then->throttled;
        }
    }
}

cb_status cb_activity_between(cb_activity *a, const cb_sample *before, const cb_sample *after,
                              cb_error *err) {
    const cb_process_counters *watched = cb_sample_process(after, after->pid);
    *a = (cb_activity){.seconds = fmax(after->seconds - before->seconds, 1e-3),
                       .watched = consumer(watched, 0),
                       .worker = consumer(watched, 0),
                       .mask = hwloc_bitmap_alloc()};
    interval in = {before, after, .activity = a};
    if (!a->mask)
        return CB_FAIL(err, CB_FAILED, "out of memory while comparing samples.");
    if (!earlier(&in, watched)->is_watched)
        return CB_FAIL(err, CB_BAD_INPUT, "process %d has ended, and another has its id.",
                       after->pid);
    CB_TRY(CB_NEW(a->cpus, after->cpu_count, err));
    CB_TRY(CB_NEW(in.loads, after->thread_count, err));
    in.loads_end = in.loads + after->thread_count;
    for (size_t i = 0; i < after->thread_count; i++)
        in.loads[i] = load_of(&in, &after->threads[i]);
    sum_threads(&in);
    sum_processes(&in);
    measure_cpus(&in);
    place_own_load(&in);
    sum_cpus(&in);
    find_competitors(&in);
    find_throttling(&in);
    a->swapped_in = rate(&in, (double)before->swapped_in, (double)after->swapped_in);
    free(in.loads);
    return CB_OK;
}

void cb_activity_free(cb_activity *activity) {
    hwloc_bitmap_free(activity->mask);
    free(activity->cpus);
    *activity = (cb_activity){0};
}
