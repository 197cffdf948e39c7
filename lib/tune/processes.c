// The processes of a search. Each dies with the search's own, whatever ends that.
#include <errno.h>
#include <fcntl.h>
#include <omp.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/terminal/console.h"
#include "core/base/arithmetic.h"
#include "core/base/clock.h"
#include "core/io/folder.h"
#include "cpu/machine/affinity.h"
#include "lib/context.h"
#include "lib/tune/tuner.h"

// OpenMP's idle threads would not come along, so they are ended first.
static cb_status start_process(pid_t *child, cb_error *err) {
    const pid_t parent = getpid();
    omp_pause_resource_all(omp_pause_soft);
    cb_log_progress_end();
    fflush(NULL);
    *child = fork();
    if (*child < 0)
        return CB_FAIL(err, CB_FAILED,
                       "cannot start a trial's process: %s. Give a smaller --parallel, or close "
                       "other programs.",
                       strerror(errno));
    if (*child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(CB_FAILED);
    return CB_OK;
}

static cb_status share(void **memory, size_t bytes, cb_error *err) {
    *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return *memory != MAP_FAILED ? CB_OK
                                 : CB_FAIL(err, CB_FAILED, "out of memory. Close other programs.");
}

// By number: whether a GPU works, among those that the flags allow.
static void try_gpus(const cb_machine_settings *given, bool *works) {
    cb_machine_settings s = *given;
    cb_error ignored;
    cb_device device = {0};
    if (cb_device_choose(&device, &s, &ignored) != CB_OK || !device.module)
        return;
    works[device.index] = true;
    for (s.local_ranks = cb_gpus_listed(&s), s.local_rank = 1; s.local_rank < s.local_ranks;
         s.local_rank++)
        if (cb_device_choose(&device, &s, &ignored) == CB_OK && device.module)
            works[device.index] = true;
    s = *given;
    const bool takes_all = !s.gpus && s.gpu_ranks.count == 0 && !strchr(s.device, ':');
    char name[32];
    s.device = name;
    for (int index = 1; takes_all && index < CB_MOST_TRIALS && works[index - 1]; index++) {
        snprintf(name, sizeof name, "cuda:%d", index);
        works[index] = cb_device_choose(&device, &s, &ignored) == CB_OK;
    }
}

cb_status cb_tuner_find_gpus(cb_tuner *t, cb_error *err) {
    enum { INDICES = 100000 }; // that --device can name
    void *shared;
    pid_t child;
    CB_TRY(share(&shared, INDICES, err));
    bool *works = shared;
    const cb_status status = start_process(&child, err);
    if (status == CB_OK && child == 0) {
        try_gpus(&t->machine, works);
        _exit(CB_OK);
    }
    if (status == CB_OK)
        waitpid(child, NULL, 0);
    for (int index = 0; index < INDICES; index++)
        if (works[index])
            t->gpus[t->gpu_count++] = index;
    munmap(shared, INDICES);
    return status;
}

// A search that has only some of the cores leaves its threads to the scheduler, as a run does.
static void take_cores(cb_tuner *t, int slot, int slots) {
    const int first = slot * t->cpu_count / slots,
              end = CB_MAX((slot + 1) * t->cpu_count / slots, first + 1);
    if (t->cpus)
        cb_affinity_confine(t->cpus + first, end - first);
    t->job.session.settings.threads = end - first;
}

static cb_status redirect_messages(const cb_tuner *t, int id, cb_error *err) {
    char folder[CB_PATH_SIZE], path[CB_PATH_SIZE];
    CB_TRY(cb_trial_folder(folder, t, id, err));
    CB_TRY(cb_folder_create(folder, err));
    CB_TRY(cb_path_join(path, folder, "messages.txt", err));
    const int file = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    if (file < 0 || dup2(file, STDERR_FILENO) < 0)
        return CB_FAIL(err, CB_FAILED,
                       "%s: cannot write it: %s. Free some space, or write elsewhere.", path,
                       strerror(errno));

    return CB_OK;
}

static _Noreturn void be_trial(cb_tuner *t, cb_turn *turn, int slot, int slots) {
    char device[32] = "cpu";
    static const cb_logger logger = {.message = (void *)cb_console_log,
                                     .progress = cb_console_show_progress};
    sigset_t none;
    sigemptyset(&none);
    cb_set_logger(&logger);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    if (t->gpu_count > 0)
        snprintf(device, sizeof device, "cuda:%d", t->gpus[slot]);
    t->job.session = (cb_session){.settings = t->machine};
    t->job.session.settings.device = device;
    t->job.epochs = &turn->epochs;
    take_cores(t, slot, slots);
    cb_status status = redirect_messages(t, turn->id, &turn->error);
    if (status == CB_OK)
        status = cb_trial_take_turn(t, turn->id, &turn->error);
    if (status != CB_OK && status != CB_STOPPED)
        cb_console_error(&turn->error);
    turn->status = status;
    _exit(CB_OK);
}

bool cb_tuner_should_stop(const cb_tuner *t) {
    const double minutes = t->job.settings.max_minutes;
    return cb_cancel_reason() ||
           (minutes > 0 && cb_wall_seconds() - t->job.started_at >= 60 * minutes);
}

static void show_progress(const cb_tuner *t, const cb_turn *turns, int count) {
    char details[256] = "";
    int ended = 0;
    for (int i = 0; i < count; i++)
        cb_string_append(details, sizeof details, "%strial %d at epoch %.2f", i ? "  " : "",
                         turns[i].id, turns[i].epochs);
    for (int id = 0; id < t->search.count; id++)
        ended += !cb_trial_is_active(&t->search.trials[id]);
    cb_log_progress("searching", (double)ended / t->search.count, "%s", details);
}

// A second Ctrl-C ends a process with 128 and the signal.
static void await_turns(const cb_tuner *t, cb_turn *turns, pid_t *children, int count,
                        bool must_stop) {
    bool has_asked = false;
    for (int running = count; running > 0; usleep(running > 0 ? 10000 : 0)) {
        const bool asks = !has_asked && (must_stop || cb_tuner_should_stop(t));
        has_asked |= asks;
        for (int i = 0, status; i < count; i++) {
            if (children[i] && asks)
                kill(children[i], SIGTERM);
            if (!children[i] || waitpid(children[i], &status, WNOHANG) == 0)
                continue;
            turns[i].signal =
                WIFSIGNALED(status) ? WTERMSIG(status) : CB_MAX(WEXITSTATUS(status) - 128, 0);
            children[i] = 0, running--;
        }
        show_progress(t, turns, count);
    }
}

cb_status cb_tuner_run_turns(cb_tuner *t, cb_turn *turns, int count, cb_error *err) {
    pid_t children[CB_MOST_TRIALS];
    void *memory;
    CB_TRY(share(&memory, count * sizeof *turns, err));
    cb_turn *shared = memory;
    cb_status status = CB_OK;
    int started = 0;
    for (; started < count; started++) {
        const double epochs = (double)t->search.trials[turns[started].id].rows /
                              (double)t->job.sources[CB_TRAIN_SPLIT].rows;
        shared[started] =
            (cb_turn){turns[started].id, CB_FAILED,
                      .error = {"a trial's process ended without a word."}, .epochs = epochs};
        if ((status = start_process(&children[started], err)) != CB_OK)
            break;
        if (children[started] == 0)
            be_trial(t, &shared[started], started, count);
    }
    await_turns(t, shared, children, started, status != CB_OK);
    memcpy(turns, shared, count * sizeof *turns);
    munmap(memory, count * sizeof *turns);
    return status;
}
