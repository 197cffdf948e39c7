// A made-up /proc in the scratch folder, whose counters grow at given loads. Loads are in CPUs.
#ifndef CB_TESTS_SCENE_H
#define CB_TESTS_SCENE_H

#include <stdbool.h>

#include "core/base/error.h"

enum { SCENE_CPUS = 8, SCENE_THREADS = 24 };

typedef struct {
    int id, process, parent; // the thread whose id is its process's stands for that too
    const char *name, *mask;
    char state; // if 0: R for a thread that never sleeps, else S
    int cpu, born;
    double running, queued, reaped, faults;
} scene_thread;

// The machine is HWLOC_SYNTHETIC's. All processes are in the cgroup /job.
extern struct scene {
    scene_thread threads[SCENE_THREADS];
    int thread_count;
    struct {
        double others, on_disk, stolen;
    } cpus[SCENE_CPUS];
    double throttled;              // the share of periods
    double swapped_in, disk_bytes; // a second
    int swapped_kibibytes;
    bool lacks_schedstat;
} scene;

// A setup for cmocka: an empty scene on four cores, in a new folder.
int scene_start(void **state);
const char *scene_root(void);

// Adds threads to a process, on the CPUs from 0 up in turn. Returns the first.
scene_thread *scene_add(int process, int count, double running, double queued);
// Writes the counters as they stand after so many seconds.
void scene_write(double seconds);
// Writes one file. A | stands for NUL.
void scene_file(const char *name, const char *format, ...) CB_PRINTF(2);

#endif
