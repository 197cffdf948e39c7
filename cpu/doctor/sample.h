// The kernel's counters at one moment: for every CPU, every process, and the threads of one process
// and its descendants. Times are in seconds.
#ifndef CB_CPU_DOCTOR_SAMPLE_H
#define CB_CPU_DOCTOR_SAMPLE_H

#include "cpu/machine/cgroup.h"

enum { CB_NAME_SIZE = 64 };

// A process or a thread, as its stat file has it.
typedef struct {
    int id, parent;
    uint64_t start_time;     // distinguishes it from a later one with the same id
    char name[CB_NAME_SIZE]; // anybody's text
    char state;              // R wants a CPU, S sleeps, D waits for a device, T is stopped, ...
    int threads, last_cpu;
    double running, reaped; // on a CPU: itself, and its children that have ended
    double on_disk;         // waiting for one; 0 unless the kernel keeps delay accounts
    uint64_t major_faults;
} cb_task_counters;

typedef struct {
    cb_task_counters task;
    bool is_watched;
    uint64_t disk_bytes, swapped_bytes; // only if it is
} cb_process_counters;

typedef struct {
    cb_task_counters task;
    int process;
    double queued;       // ready, but without a CPU; negative where the kernel does not count it
    uint64_t sleeps;     // times that it gave up its CPU
    hwloc_bitmap_t mask; // empty if unknown
} cb_thread_counters;

// In ticks.
typedef struct {
    int cpu;
    uint64_t busy, idle, on_disk, stolen;
} cb_cpu_counters;

// The arrays are sorted by id.
typedef struct {
    double seconds;
    int pid;
    cb_process_counters *processes;
    cb_thread_counters *threads;
    cb_cpu_counters *cpus;
    size_t process_count, thread_count, cpu_count;
    cb_throttlings throttlings;
    uint64_t swapped_in; // pages, of the whole machine
} cb_sample;

// `root` is the sysroot, or "". A thread's id stands for its process, and 0 for the caller. Fails
// with CB_BAD_INPUT if there is no such process alive. Free the sample whatever the result.
cb_status cb_sample_take(cb_sample *sample, const char *root, int pid, cb_error *err);
void cb_sample_free(cb_sample *sample);

// NULL if the sample has none.
const cb_process_counters *cb_sample_process(const cb_sample *sample, int id);
const cb_thread_counters *cb_sample_thread(const cb_sample *sample, int id);

#endif
