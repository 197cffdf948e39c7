// corebert-trial: trains one of a search's trials up to its next evaluation, or lists the GPUs that
// work. See lib/tune/channel.h.
#include "config.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cli/terminal/console.h"
#include "cli/terminal/crash.h"
#include "core/data/formats/memory_table.h"
#include "lib/context.h"
#include "lib/session.h"
#include "lib/tune/channel.h"

static cb_channel *channel;
static corebert_context *context;

static bool try_gpu(const cb_machine_settings *settings) {
    cb_error ignored;
    cb_device device = {0};
    if (channel->gpu_count == CB_MOST_TRIALS ||
        cb_device_choose(&device, settings, &ignored) != CB_OK || !device.module)
        return false;
    for (int i = 0; i < channel->gpu_count; i++)
        if (channel->gpus[i] == device.index)
            return true;
    channel->gpus[channel->gpu_count++] = device.index;
    return true;
}

// Those that the options name, or else all. Trying one makes a CUDA context on it, which in the
// search's own process would take memory from the trials, or bar them from an exclusive device.
static cb_status list_gpus(void *options, cb_error *err) {
    static const cb_option_group groups[] = {{"Machine", CB_MACHINE_OPTIONS, 0}, {0}};
    cb_machine_settings s = {0};
    CB_TRY(cb_options_parse(&(cb_usage){"tune", .groups = groups}, options, &s, err));
    if (!try_gpu(&s))
        return CB_OK;
    for (s.local_ranks = cb_gpus_listed(&s), s.local_rank = 1; s.local_rank < s.local_ranks;
         s.local_rank++)
        try_gpu(&s);
    bool has_more = s.local_ranks == 0 && !strchr(s.device, ':');
    char name[32];
    s.device = name;
    for (int index = 1; has_more; index++) {
        snprintf(name, sizeof name, "cuda:%d", index);
        has_more = try_gpu(&s);
    }
    return CB_OK;
}

// Gives the context's thread the data that the search has read.
static cb_status adopt_data(void *unused, cb_error *err) {
    (void)unused;
    cb_use_snapshots(&channel->files);
    if (!channel->tables)
        return CB_OK;
    const size_t size = (size_t)lseek(channel->tables, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, channel->tables, 0);
    if (bytes == MAP_FAILED)
        return CB_OUT_OF_MEMORY(err);
    const cb_status status = cb_memory_tables_restore((cb_text){bytes, size}, err);
    munmap(bytes, size);
    return status;
}

static void show_progress(void *user, const char *stage, double share, const char *details) {
    long long step, checkpoint;
    const char *operation, *kernels;
    corebert_activity(context, &step, &checkpoint, &operation, &kernels);
    channel->step = step;
    cb_console_progress(user, stage, share, details);
}

static void cancel(int number) {
    if (corebert_cancel(context, number))
        return;
    channel->status = CB_STOPPED; // with nothing to save
    channel->has_ended = true;
    _exit(CB_OK);
}

static cb_status train(const char *const *options) {
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = cancel, .sa_flags = SA_RESTART}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &term, NULL);
    corebert_on_log(context, cb_console_log, NULL);
    corebert_on_progress(context, show_progress, NULL);
    CB_TRY((cb_status)cb_context_call(context, adopt_data, NULL));
    const cb_status status = (cb_status)corebert_train(context, options);
    const bool has_paused = status == CB_STOPPED && !corebert_cancel_reason(context);
    return has_paused ? CB_OK : status;
}

int main(int argc, char **argv) {
    channel = argc >= 3 && strcmp(argv[1], PACKAGE_VERSION) == 0
                  ? mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED,
                         (int)strtol(argv[2], NULL, 10), 0)
                  : MAP_FAILED;
    if (channel == MAP_FAILED) {
        fprintf(stderr, "This program is for `corebert tune` " PACKAGE_VERSION " to start.\n");
        return CB_BAD_INPUT;
    }
    // The search has fetched the model, and a newer one on the hub must not take its place.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != channel->parent ||
        setenv("HF_HUB_OFFLINE", "1", true) != 0 || !(context = corebert_context_new()))
        return CB_FAILED;
    channel->has_started = true;
    cb_catch_crashes();
    cb_report_crashes_of(context);
    const cb_status status = channel->lists_gpus
                                 ? (cb_status)cb_context_call(context, list_gpus, argv + 3)
                                 : train((const char *const *)argv + 3);
    signal(SIGTERM, SIG_IGN);
    cb_error_set(&channel->error, "%s", corebert_error(context));
    channel->status = status;
    channel->has_ended = true;
    if (status != CB_OK && status != CB_STOPPED)
        cb_console_error(&channel->error);
    cb_report_crashes_of(NULL);
    corebert_context_free(context);
    return CB_OK;
}
