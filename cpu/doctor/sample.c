#include "cpu/doctor/sample.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "cpu/machine/procfs.h"

// Fields of a stat file, numbered as in proc(5).
enum {
    PARENT = 4,
    MAJOR_FAULTS = 12,
    USER_TICKS = 14,
    SYSTEM_TICKS,
    REAPED_USER_TICKS,
    REAPED_SYSTEM_TICKS,
    THREADS = 20,
    START_TIME = 22,
    LAST_CPU = 39,
    DISK_TICKS = 42,
};

static int as_int(uint64_t number) {
    return (int)CB_MIN(number, INT_MAX);
}

// "ID (NAME) STATE NUMBER...", where the name may hold brackets and line breaks of its own.
static bool parse_stat(const char *text, int id, cb_task_counters *task) {
    const char *name = strchr(text, '('), *rest = strrchr(text, ')');
    if (!name || !rest || rest < name || rest[1] != ' ' || !rest[2])
        return false;
    *task = (cb_task_counters){.id = id, .state = rest[2]};
    cb_string_append(task->name, sizeof task->name, "%.*s", (int)(rest - name - 1), name + 1);
    uint64_t fields[DISK_TICKS + 1] = {0};
    rest += 3;
    for (int field = PARENT; field <= DISK_TICKS && *rest; field++) {
        if (!cb_scan_number(&rest, &fields[field]))
            rest += 1 + strcspn(rest + 1, " "); // a negative one, of which none is needed
    }
    const double tick = 1 / (double)sysconf(_SC_CLK_TCK);
    task->parent = as_int(fields[PARENT]);
    task->start_time = fields[START_TIME];
    task->threads = as_int(fields[THREADS]);
    task->last_cpu = as_int(fields[LAST_CPU]);
    task->running = tick * (double)(fields[USER_TICKS] + fields[SYSTEM_TICKS]);
    task->reaped = tick * (double)(fields[REAPED_USER_TICKS] + fields[REAPED_SYSTEM_TICKS]);
    task->on_disk = tick * (double)fields[DISK_TICKS];
    task->major_faults = fields[MAJOR_FAULTS];
    return true;
}

// Finds the next numbered entry of `parent` that still has a stat file: any may end at any time.
static bool next_task(DIR *listing, const char *parent, char *folder, cb_task_counters *task) {
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        uint64_t id;
        cb_error ignored;
        if (!cb_scan_number(&name, &id) || *name ||
            cb_path_join(folder, parent, entry->d_name, &ignored) != CB_OK)
            continue;
        char *text = cb_procfs_text(folder, "stat");
        const bool found = text && parse_stat(text, as_int(id), task);
        free(text);
        if (found)
            return true;
    }
    return false;
}

// For anything that starts with a cb_task_counters.
static int compare_ids(const void *first, const void *second) {
    const cb_task_counters *a = first, *b = second;
    return CB_ORDER(a->id, b->id);
}

static const void *find_id(const void *items, size_t count, size_t size, int id) {
    return count ? bsearch(&(cb_task_counters){.id = id}, items, count, size, compare_ids) : NULL;
}

const cb_process_counters *cb_sample_process(const cb_sample *s, int id) {
    return find_id(s->processes, s->process_count, sizeof *s->processes, id);
}

const cb_thread_counters *cb_sample_thread(const cb_sample *s, int id) {
    return find_id(s->threads, s->thread_count, sizeof *s->threads, id);
}

static cb_status list_processes(cb_sample *s, const char *root, int left_out, cb_error *err) {
    char proc[CB_PATH_SIZE], folder[CB_PATH_SIZE];
    CB_TRY(cb_path_format(proc, err, "%s/proc", root));
    DIR *listing = opendir(proc);
    cb_status status = CB_OK;
    size_t capacity = 0;
    for (cb_task_counters task; status == CB_OK && next_task(listing, proc, folder, &task);) {
        status = CB_RESERVE(s->processes, capacity, s->process_count + 1, err);
        if (status == CB_OK && task.id != left_out)
            s->processes[s->process_count++] = (cb_process_counters){.task = task};
    }
    if (listing)
        closedir(listing);
    if (s->process_count > 0)
        qsort(s->processes, s->process_count, sizeof *s->processes, compare_ids);
    return status;
}

static bool descends_from_watched(const cb_sample *s, const cb_process_counters *process) {
    for (size_t depth = 0; process && depth < s->process_count; depth++) {
        if (process->task.id == s->pid)
            return true;
        process = cb_sample_process(s, process->task.parent);
    }
    return false;
}

static void read_thread(const char *folder, cb_thread_counters *thread) {
    char *text = cb_procfs_text(folder, "schedstat");
    const char *rest = text;
    uint64_t running = 0, queued = 0; // nanoseconds
    thread->queued = -1;
    if (text && cb_scan_number(&rest, &running) && cb_scan_number(&rest, &queued) && running > 0) {
        thread->task.running = 1e-9 * (double)running;
        thread->queued = 1e-9 * (double)queued;
    }
    free(text);
    cb_procfs_number(folder, "status", "voluntary_ctxt_switches:", &thread->sleeps);
    cb_procfs_cpus(folder, "status", "Cpus_allowed_list:", thread->mask);
}

static cb_status add_threads(cb_sample *s, size_t *capacity, const char *home, int process,
                             cb_error *err) {
    char tasks[CB_PATH_SIZE], folder[CB_PATH_SIZE];
    CB_TRY(cb_path_join(tasks, home, "task", err));
    DIR *listing = opendir(tasks);
    cb_status status = CB_OK;
    for (cb_task_counters task; status == CB_OK && next_task(listing, tasks, folder, &task);) {
        status = CB_RESERVE(s->threads, *capacity, s->thread_count + 1, err);
        if (status != CB_OK || task.state == 'Z')
            continue;
        cb_thread_counters *thread = &s->threads[s->thread_count++];
        *thread = (cb_thread_counters){task, process, .mask = hwloc_bitmap_alloc()};
        if (thread->mask)
            read_thread(folder, thread);
        else
            status = CB_FAIL(err, CB_FAILED, "out of memory while listing threads.");
    }
    if (listing)
        closedir(listing);
    return status;
}

static cb_status list_threads(cb_sample *s, const char *root, cb_error *err) {
    size_t capacity = 0;
    for (size_t i = 0; i < s->process_count; i++) {
        cb_process_counters *process = &s->processes[i];
        process->is_watched = descends_from_watched(s, process);
        if (process->is_watched)
            CB_TRY(add_threads(s, &capacity, cb_procfs_process(root, process->task.id).path,
                               process->task.id, err));
    }
    if (s->thread_count > 0)
        qsort(s->threads, s->thread_count, sizeof *s->threads, compare_ids);
    return CB_OK;
}

// "cpuN USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL ..."
static cb_status parse_cpus(cb_sample *s, const char *text, cb_error *err) {
    size_t capacity = 0;
    for (const char *line = text; line && (line = strstr(line, "\ncpu"));) {
        uint64_t cpu, ticks[8] = {0};
        line += strlen("\ncpu");
        if (*line == ' ' || !cb_scan_number(&line, &cpu) || cpu >= CB_MAX_CPUS)
            continue;
        for (size_t i = 0; i < CB_COUNT(ticks); i++)
            cb_scan_number(&line, &ticks[i]);
        CB_TRY(CB_RESERVE(s->cpus, capacity, s->cpu_count + 1, err));
        s->cpus[s->cpu_count++] =
            (cb_cpu_counters){(int)cpu, ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6],
                              ticks[3], ticks[4], ticks[7]};
    }
    return CB_OK;
}

static cb_status list_cpus(cb_sample *s, const char *root, cb_error *err) {
    char *text = cb_procfs_text(root, "proc/stat");
    const cb_status status = parse_cpus(s, text, err);
    free(text);
    return status;
}

static void read_disks_and_quotas(cb_sample *s, const char *root) {
    char *groups_before = NULL; // finding a group is slow, and a process tree is mostly in one
    for (size_t i = 0; i < s->process_count; i++) {
        cb_process_counters *process = &s->processes[i];
        if (!process->is_watched)
            continue;
        const cb_procfs_folder home = cb_procfs_process(root, process->task.id);
        uint64_t read = 0, written = 0, swapped_kibibytes = 0;
        cb_procfs_number(home.path, "io", "read_bytes:", &read);
        cb_procfs_number(home.path, "io", "write_bytes:", &written);
        cb_procfs_number(home.path, "status", "VmSwap:", &swapped_kibibytes);
        process->disk_bytes = read + written;
        process->swapped_bytes = swapped_kibibytes * 1024;

        char *groups = cb_procfs_text(home.path, "cgroup");
        if (groups && !(groups_before && strcmp(groups, groups_before) == 0))
            cb_cgroup_throttling(root, process->task.id, &s->throttlings);
        free(groups_before);
        groups_before = groups;
    }
    free(groups_before);
    cb_procfs_number(root, "proc/vmstat", "pswpin", &s->swapped_in);
}

static int process_of(const char *root, int id) {
    uint64_t process = (uint64_t)id;
    cb_procfs_number(cb_procfs_process(root, id).path, "status", "Tgid:", &process);
    return as_int(process);
}

cb_status cb_sample_take(cb_sample *s, const char *root, int pid, cb_error *err) {
    *s = (cb_sample){.pid = process_of(root, pid)};
    const int observer = process_of(root, 0); // no child and no competitor of what it watches
    CB_TRY(list_processes(s, root, observer == s->pid ? 0 : observer, err));
    const cb_process_counters *watched = cb_sample_process(s, s->pid);
    if (!watched)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "there is no process %d in %s/proc. `ps -e` lists the ids, which inside a "
                       "container are not the host's.",
                       pid, root);
    if (watched->task.state == 'Z' && watched->task.threads <= 1)
        return CB_FAIL(err, CB_BAD_INPUT, "process %d has ended. Give the id of a running one.",
                       pid);
    s->seconds = cb_wall_seconds();
    CB_TRY(list_cpus(s, root, err));
    CB_TRY(list_threads(s, root, err));
    read_disks_and_quotas(s, root);
    return CB_OK;
}

void cb_sample_free(cb_sample *sample) {
    for (size_t i = 0; i < sample->thread_count; i++)
        hwloc_bitmap_free(sample->threads[i].mask);
    free(sample->threads);
    free(sample->processes);
    free(sample->cpus);
    *sample = (cb_sample){0};
}
