// A job as one of a launcher's ranks: joining, dividing the machine, and checking each other.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal/console.h"
#include "cli/terminal/format.h"
#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/dist/launcher.h"
#include "core/io/json.h"
#include "cpu/machine/rank_binding.h"
#include "lib/context.h"
#include "lib/train/job.h"

static cb_status take_seat(cb_job *job, cb_launch launch, cb_error *err) {
    cb_comm *comm = job->comm;
    cb_machine machine;
    cb_allowance own = {0}, *all = NULL;
    cb_status status = cb_machine_examine(&machine, NULL, err);
    if (status == CB_OK) {
        own = cb_allowance_of(&machine, comm ? comm->hosts[comm->rank].name : "this machine");
        status = CB_NEW(all, launch.size, err);
    }
    if (status == CB_OK && comm)
        status = comm->gather(comm, &own, sizeof own, all, err);
    if (status == CB_OK) {
        job->session.binding = cb_rank_binding_of(comm ? all : &own, launch.size, launch.rank);
        cb_check_rank_bindings(&job->findings, comm ? all : &own, launch.size, launch.is_slurm);
    }
    free(all);
    cb_machine_free(&machine);
    return status;
}

cb_status cb_job_join(cb_job *job, cb_status status, cb_error *err) {
    enum { USUAL_PATIENCE = 600 }; // for flags that could not be read
    cb_launch launch = cb_launch_of_process();
    if (launch.size == 0 || job->settings.no_mpi)
        return status;
    if (launch.size > 1) {
        CB_TRY(cb_launch_join(launch, status == CB_OK ? job->settings.rank_timeout : USUAL_PATIENCE,
                              &job->comm, err));
        job->session.settings.local_rank = job->comm->local_rank;
        job->session.settings.local_ranks = job->comm->local_size;
    }
    launch.rank = job->comm ? job->comm->rank : 0;
    if (launch.rank > 0)
        cb_console_be_silent();
    CB_TRY(status);
    return take_seat(job, launch, err);
}

// A launcher reports the first status that it sees, or the highest, so all ranks get the same.
static cb_status share_ending(cb_comm *comm, cb_status own, cb_error *err) {
    enum { WORK_LEFT, SIGNALS = 32 };
    double votes[SIGNALS] = {0};
    votes[cb_cancel_reason()] = 1;
    votes[WORK_LEFT] = own == CB_STOPPED;
    CB_TRY(comm->add(comm, votes, SIGNALS, err));
    for (int number = 1; number < SIGNALS; number++)
        if (votes[number] > 0)
            cb_adopt_cancel_reason(number);
    return votes[WORK_LEFT] > 0 ? CB_STOPPED : CB_OK;
}

// Rank 0 speaks for all, and before any ends: the launcher then ends the others.
cb_status cb_job_leave(cb_job *job, cb_status status, cb_error *err) {
    cb_comm *comm = job->comm;
    if (!comm)
        return status;
    status = comm->settle(comm, status, err);
    if (status == CB_OK || status == CB_STOPPED)
        status = share_ending(comm, status, err);
    if (status != CB_OK && status != CB_STOPPED && (cb_leads(comm) || comm->has_lost_touch))
        cb_console_error(err);
    fflush(stdout);
    job->comm = NULL;
    if (comm->leave(comm, err) != CB_OK)
        return CB_FAILED;
    err->message[0] = '\0';
    return status;
}

// Each rank updates its own weights, so they stay equal only if the arithmetic is.
static cb_status describe_rank(const cb_job *job, json_t **description, cb_error *err) {
    const cb_backend *backend = job->session.backend;
    uint64_t program = 0;
    CB_TRY(cb_file_hash("/proc/self/exe", &program, err));
    // clang-format off
    *description = cb_json_merge(json_copy(job->identity), json_pack("{s:o, s:s, s:s, s:s?}",
        "the program", cb_contents_json(program),
        "device", backend->device,
        "precision", cb_session_precision(&job->session),
        "isa", backend->has_own_memory ? NULL : backend->kernels));
    // clang-format on
    return cb_json_memory(err);
}

static cb_status hear_leader(cb_comm *comm, const json_t *own, json_t **leaders, cb_error *err) {
    cb_buffer line = {0};
    char *text = NULL;
    cb_status status = cb_json_line(own, &line, err);
    size_t size = line.size;
    if (status == CB_OK)
        status = cb_broadcast(comm, &size, sizeof size, err);
    if (status == CB_OK)
        status = CB_NEW(text, size, err);
    if (status == CB_OK) {
        memcpy(text, line.bytes, CB_MIN(size, line.size));
        status = cb_broadcast(comm, text, size, err);
    }
    if (status == CB_OK)
        status = cb_json_parse((cb_text){text, size}, "rank 0's settings", leaders, err);
    cb_buffer_free(&line);
    free(text);
    return status;
}

cb_status cb_job_compare_ranks(const cb_job *job, cb_error *err) {
    if (!job->comm)
        return CB_OK;
    json_t *own = NULL, *leaders = NULL;
    char differences[1024] = "";
    cb_status status = describe_rank(job, &own, err);
    if (status == CB_OK)
        status = hear_leader(job->comm, own, &leaders, err);
    if (status == CB_OK)
        cb_list_differences(leaders, own, (cb_wording){"is", "on rank 0 and here"}, differences,
                            sizeof differences);
    json_decref(own);
    json_decref(leaders);
    CB_TRY(status);
    if (differences[0])
        return CB_FAIL(err, CB_BAD_INPUT,
                       "it differs from rank 0: %s. Give all ranks the same program, flags and "
                       "files; on unlike machines, also the same --device, --precision and --isa.",
                       differences);
    return job->comm->settle(job->comm, CB_OK, err);
}

static void append_word(char *line, size_t size, const char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    const char *quote = word[0] && !word[strspn(word, PLAIN)] ? "" : "'";
    cb_string_append(line, size, " %s", quote);
    for (; *word; word++)
        cb_string_append(line, size, *word == '\'' ? "'\\%c'" : "%c", *word);
    cb_string_append(line, size, "%s", quote);
}

static void suggest_launcher(const cb_job *job, int gpus) {
    char line[3072] = "";
    append_word(line, sizeof line, program_invocation_name);
    append_word(line, sizeof line, job->kind->usage->name);
    for (cb_given g = job->config.options; *g; g += 2) {
        const cb_option *option =
            cb_options_find(job->config.usage, cb_text_of(g[0] + strspn(g[0], "-"))).option;
        if (option->type != CB_LIST || g == job->config.options || strcmp(g[0], g[-2]) != 0)
            append_word(line, sizeof line, g[0]);
        if (option->type != CB_SWITCH)
            append_word(line, sizeof line, g[1]);
    }
    cb_log_fact("all GPUs", "mpirun -n %d --bind-to none%s", gpus,
                strlen(line) + 1 < sizeof line ? line : " COMMAND");
}

void cb_job_tell_ranks(const cb_job *job) {
    const cb_comm *comm = job->comm;
    const int gpus = cb_gpus_listed(&job->session.settings);
    if (!comm && gpus > 1 && job->session.device.module && !job->pause_after)
        suggest_launcher(job, gpus);
    if (!comm)
        return;
    cb_log_fact("ranks", "%d, of which %d on %s; the lines above are rank 0's", comm->size,
                comm->local_size, comm->hosts[0].name);
    if (cb_recipe_batch(&job->settings.recipe) < comm->size)
        cb_log(CB_WARNING,
               "a batch of %s leaves some of the %d ranks idle. --batch-size is the whole batch, "
               "for all ranks together.",
               cb_format_amount(cb_recipe_batch(&job->settings.recipe), "row").text, comm->size);
}
