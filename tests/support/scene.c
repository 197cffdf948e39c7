#include "tests/support/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/io/file.h"
#include "tests/support/unit.h"

struct scene scene;
static char folder[32];

void scene_file(const char *name, const char *format, ...) {
    char path[CB_PATH_SIZE], text[1024];
    va_list arguments;
    va_start(arguments, format);
    const int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *bar = text; (bar = strchr(bar, '|'));)
        *bar++ = '\0';
    assert_ok(cb_path_join(path, folder, name, &err));
    scratch_bytes(path, text, (size_t)size);
}

int scene_start(void **state) {
    (void)state;
    static int count;
    snprintf(folder, sizeof folder, "scene%d", count++);
    scene = (struct scene){0};
    scene_file("proc/meminfo", "MemTotal: 16000000 kB\nMemAvailable: 8000000 kB\n");
    return unsetenv("HWLOC_XMLFILE") | unsetenv("HWLOC_THISSYSTEM") |
           setenv("HWLOC_SYNTHETIC", "core:4 pu:1", 1);
}

const char *scene_root(void) {
    return scratch_path(folder);
}

scene_thread *scene_add(int process, int count, double running, double queued) {
    int id = process;
    for (int i = 0; i < scene.thread_count; i++)
        id += scene.threads[i].process == process;
    assert_true(scene.thread_count + count <= SCENE_THREADS);
    scene_thread *first = &scene.threads[scene.thread_count];
    for (int i = 0; i < count; i++)
        scene.threads[scene.thread_count++] = (scene_thread){
            id + i,          process, 1, "python", "0-3", .cpu = i % 4, .running = running,
            .queued = queued};
    return first;
}

static double ticks(double seconds) {
    return round(seconds * (double)sysconf(_SC_CLK_TCK));
}

static const char *file_of(const scene_thread *t, bool of_thread, const char *name) {
    static char path[64];
    if (of_thread)
        snprintf(path, sizeof path, "proc/%d/task/%d/%s", t->process, t->id, name);
    else
        snprintf(path, sizeof path, "proc/%d/%s", t->process, name);
    return path;
}

static bool sleeps(const scene_thread *t) {
    return t->running + t->queued < 0.999;
}

static void write_stat(const scene_thread *t, bool of_thread, double time) {
    double running = 0;
    int threads = 0;
    for (const scene_thread *s = scene.threads; s < scene.threads + scene.thread_count; s++) {
        threads += s->process == t->process;
        running += s == t || (!of_thread && s->process == t->process) ? s->running : 0;
    }
    scene_file(file_of(t, of_thread, "stat"),
               "%d (%s) %c %d 1 1 0 -1 4194304 90 0 %.0f 0 %.0f 0 %.0f 0 20 -5 %d 0 %d 9 9 "
               "18446744073709551615 1 1 1 0 0 0 0 0 0 0 0 0 17 %d 0 0 0 0 0\n",
               t->id, t->name, t->state ? t->state : "RS"[sleeps(t)], t -> parent,
               t -> faults *time, ticks(running * time), ticks(t->reaped * time), threads,
               t -> born, t -> cpu);
}

static void write_thread(const scene_thread *t, double time) {
    write_stat(t, true, time);
    scene_file(file_of(t, true, "status"),
               "Cpus_allowed_list:\t%s\nvoluntary_ctxt_switches:\t%.0f\n", t->mask,
               sleeps(t) * time);
    if (!scene.lacks_schedstat)
        scene_file(file_of(t, true, "schedstat"), "%.0f %.0f 7\n", 1e9 * t->running * time + 1,
                   1e9 * t->queued * time);
    if (t->id != t->process)
        return;
    write_stat(t, false, time);
    scene_file(file_of(t, false, "cgroup"), "0::/job\n");
    scene_file(file_of(t, false, "io"), "read_bytes: %.0f\n", scene.disk_bytes * time);
    scene_file(file_of(t, false, "status"), "VmSwap:\t%d kB\n", scene.swapped_kibibytes);
}

void scene_write(double seconds) {
    const double time = 100 + seconds;
    double own[SCENE_CPUS] = {0};
    for (const scene_thread *t = scene.threads; t < scene.threads + scene.thread_count; t++) {
        write_thread(t, time);
        own[t->cpu] += t->running + t->reaped;
    }
    char lines[900] = "";
    for (int cpu = 0; cpu < SCENE_CPUS; cpu++) {
        const double busy = own[cpu] + scene.cpus[cpu].others;
        const double on_disk = scene.cpus[cpu].on_disk, stolen = scene.cpus[cpu].stolen;
        cb_string_append(lines, sizeof lines, "cpu%d %.0f 0 0 %.0f %.0f 0 0 %.0f 0 0\n", cpu,
                         ticks(busy * time), ticks(fmax(1 - busy - on_disk - stolen, 0) * time),
                         ticks(on_disk * time), ticks(stolen * time));
    }
    scene_file("proc/stat", "cpu  9 9 9 9 9 9 9 9 0 0\n%sctxt 5\n", lines);
    scene_file("proc/vmstat", "pswpin %.0f\n", scene.swapped_in * time);
    scene_file("sys/fs/cgroup/job/cpu.stat", "nr_periods %.0f\nnr_throttled %.0f\n", 10 * time,
               10 * scene.throttled * time + 500);
}
