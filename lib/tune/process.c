#include "config.h"

#include "lib/tune/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/memory.h"
#include "core/io/folder.h"
#include "cpu/machine/procfs.h"
#include "lib/options/options.h"

// Paths stay as they were typed, as the snapshots go by them.
static cb_status add_option(cb_paths *words, const cb_option *option, const void *field,
                            cb_error *err) {
    char text[CB_PATH_SIZE];
    const char *value = NULL, *const *values = &value;
    size_t count = 1;
    if (option->type == CB_LIST)
        values = ((const cb_list *)field)->items, count = ((const cb_list *)field)->count;
    else if (option->type == CB_STRING)
        value = *(const char *const *)field;
    else if (!option->negates && cb_value_format(option, field, text))
        value = text;
    for (size_t i = 0; i < count && values[i]; i++) {
        CB_TRY(cb_paths_add(words, option->name, err));
        CB_TRY(cb_paths_add(words, values[i], err));
    }
    return CB_OK;
}

static cb_status list_arguments(cb_paths *words, const cb_spawn_args *args, int channel,
                                cb_error *err) {
    char number[16];
    snprintf(number, sizeof number, "%d", channel);
    CB_TRY(cb_paths_add(words, args->program, err));
    CB_TRY(cb_paths_add(words, PACKAGE_VERSION, err));
    CB_TRY(cb_paths_add(words, number, err));
    for (const cb_option_group *g = args->groups; g->title; g++)
        for (const cb_option *o = g->options; o->name; o++)
            CB_TRY(add_option(words, o, (const char *)args->settings + g->offset + o->offset, err));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers is meant
    CB_TRY(CB_RESERVE(words->items, words->capacity, words->count + 1, err));
    words->items[words->count] = NULL;
    return CB_OK;
}

// Duplicating a descriptor onto itself keeps it open across exec, in the child alone. This and the
// next two return an errno.
static int plan_descriptors(posix_spawn_file_actions_t *actions, const cb_spawn_args *args,
                            int channel) {
    const cb_channel *request = args->request;
    int kept[3 + CB_MOST_SNAPSHOTS] = {channel, args->lock, request->tables}, cause = 0;
    for (int i = 0; i < request->files.count; i++)
        kept[3 + i] = request->files.items[i].descriptor;
    for (int i = 0; i < 3 + request->files.count && !cause; i++)
        if (kept[i] > STDERR_FILENO)
            cause = posix_spawn_file_actions_adddup2(actions, kept[i], kept[i]);
    if (!cause)
        cause = posix_spawn_file_actions_addopen(actions, STDERR_FILENO, args->log,
                                                 O_WRONLY | O_CREAT | O_APPEND, 0666);
    return cause ? cause : posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, STDOUT_FILENO);
}

// A context's thread blocks every signal, and the child only those that are for the search to
// answer, such as a terminal's Ctrl-C. It unblocks SIGTERM once it has a handler.
static int spawn(pid_t *id, char *const *words, const cb_spawn_args *args, int channel) {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int *s = (int[]){SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXFSZ, 0}; *s; s++)
        sigaddset(&blocked, *s);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int cause = plan_descriptors(&actions, args, channel);
    if (!cause)
        cause = posix_spawn(id, words[0], &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

// A child inherits the affinity of the thread that spawns it, which is the context's own.
static int spawn_on_cpus(pid_t *id, char *const *words, const cb_spawn_args *args, int channel) {
    cpu_set_t before[CB_MAX_CPUS / CPU_SETSIZE], wanted[CB_MAX_CPUS / CPU_SETSIZE] = {0};
    for (int i = 0; args->cpus && i < args->cpu_count; i++)
        CPU_SET_S(args->cpus[i], sizeof wanted, wanted);
    const bool has_moved = args->cpus && sched_getaffinity(0, sizeof before, before) == 0 &&
                           sched_setaffinity(0, sizeof wanted, wanted) == 0;
    const int cause = spawn(id, words, args, channel);
    if (has_moved)
        sched_setaffinity(0, sizeof before, before);
    return cause;
}

static cb_status cannot_start(const cb_spawn_args *args, int cause, cb_error *err) {
    return CB_FAIL(err, CB_FAILED,
                   "cannot start %s, with its messages in %s: %s. Free some memory or disk space, "
                   "or give a smaller --parallel.",
                   args->program, args->log, strerror(cause));
}

static cb_status start(cb_process *p, const cb_spawn_args *args, int channel, cb_paths *words,
                       cb_error *err) {
    const cb_text request = {(const char *)args->request, sizeof *args->request};
    if (channel < 0 || !cb_memory_file_append(channel, request))
        return cannot_start(args, errno, err);
    void *shared = mmap(NULL, request.size, PROT_READ | PROT_WRITE, MAP_SHARED, channel, 0);
    if (shared == MAP_FAILED)
        return cannot_start(args, errno, err);
    p->channel = shared;
    p->channel->parent = getpid();
    CB_TRY(list_arguments(words, args, channel, err));
    pid_t id = 0;
    const int cause = spawn_on_cpus(&id, words->items, args, channel);
    p->id = cause ? 0 : id;
    return cause ? cannot_start(args, cause, err) : CB_OK;
}

cb_status cb_process_spawn(cb_process *process, const cb_spawn_args *args, cb_error *err) {
    cb_paths words = {0};
    const int channel = cb_memory_file_create();
    const cb_status status = start(process, args, channel, &words, err);
    if (channel >= 0)
        close(channel);
    cb_paths_free(&words);
    return status;
}

// waitpid() fails if somebody else has reaped it. The channel still holds its result.
bool cb_process_is_running(cb_process *p, bool waits) {
    int status = 0;
    if (p->id == 0 || waitpid(p->id, &status, waits ? 0 : WNOHANG) == 0)
        return p->id != 0;
    p->id = 0;
    p->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    p->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    return false;
}

void cb_process_cancel(cb_process *process) {
    if (cb_process_is_running(process, false))
        kill(process->id, SIGTERM);
}

void cb_process_free(cb_process *process) {
    if (process->channel)
        munmap(process->channel, sizeof *process->channel);
    *process = (cb_process){0};
}
