// A running corebert-trial. It dies with the thread that spawned it.
#ifndef CB_LIB_TUNE_PROCESS_H
#define CB_LIB_TUNE_PROCESS_H

#include "lib/options/options.h"
#include "lib/tune/channel.h"

// Start from {0}.
typedef struct {
    cb_channel *channel;
    pid_t id;        // 0 once it has ended
    int signal;      // that ended it, or 0
    int exit_status; // 0 too if the host has reaped it, or ignores SIGCHLD
} cb_process;

typedef struct {
    const char *program;
    const cb_option_group *groups; // each of these options that has a value in
    const void *settings;          // these settings is passed on
    const cb_channel *request;
    const char *log; // the file for its standard output and error
    int lock;        // of the search's folder, which it then holds too; or 0
    const int *cpus; // that it may run on; NULL for this thread's
    int cpu_count;
} cb_spawn_args;

// Free the process whatever the result, once it has ended.
cb_status cb_process_spawn(cb_process *process, const cb_spawn_args *args, cb_error *err);
// Reaps it if it has ended. With `waits`, it waits for that.
bool cb_process_is_running(cb_process *process, bool waits);
// Asks it to save its work and end.
void cb_process_cancel(cb_process *process);
void cb_process_free(cb_process *process);

#endif
