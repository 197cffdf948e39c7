// What happened between two samples. Loads are in CPUs: 1 is all of one CPU's time.
#ifndef CB_CPU_DOCTOR_ACTIVITY_H
#define CB_CPU_DOCTOR_ACTIVITY_H

#include "cpu/doctor/sample.h"

typedef struct {
    int cpu;
    bool allowed;
    double own, others; // their sum is measured; the split is exact only for pinned threads
    double on_disk, stolen;
} cb_cpu_load;

typedef struct {
    int pid; // 0 for nobody
    char name[CB_NAME_SIZE];
    double load;
} cb_consumer;

// The process tree is the watched process and its descendants. A thread's demand is the time that
// it ran or was ready to, which other programs do not lessen; above a minimum, it is working.
typedef struct {
    double seconds;
    cb_consumer watched; // with the load of the whole process tree
    int processes, working_processes, threads, working_threads;
    bool pinned;                   // every working thread is bound to one CPU
    hwloc_bitmap_t mask;           // of all the threads in the working processes; may be empty
    double demand, queued;         // sums over the threads
    double top_demand, top_queued; // of any one thread

    // The process with the most demand: behind a shell or a launcher, the real program.
    cb_consumer worker;
    bool worker_is_stopped;
    int worker_threads, worker_main_threads; // working; and with half of its top demand or more

    int crowded_cpu, crowded_threads; // a CPU with more threads bound to it than it can serve

    cb_cpu_load *cpus;
    size_t cpu_count;
    double others, stolen, idle; // sums over the mask
    cb_consumer competitors[3];  // the busiest other processes, in order

    double on_disk;                              // the process tree's wait
    double disk_bytes, major_faults, swapped_in; // a second
    uint64_t swapped_bytes;                      // of the process tree, now
    cb_throttling throttling;                    // the growth, in the group that was hit most
} cb_activity;

// A pure function of the samples. Fails if the id has passed to another process. Free the activity
// whatever the result.
cb_status cb_activity_between(cb_activity *activity, const cb_sample *before,
                              const cb_sample *after, cb_error *err);
void cb_activity_free(cb_activity *activity);

#endif
