// The caller's thread and the context's take turns: one runs while the other waits.
#include "lib/context.h"

#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/thread_pool.h"
#include "core/data/formats/memory_table.h"
#include "core/io/json.h"
#include "lib/options/style.h"

enum { STACK_BYTES = 16 << 20 };
static const double PROGRESS_SECONDS = 0.1;

// A callback that the context's thread wants run.
typedef struct {
    enum { LOG, PROGRESS, OUTPUT } kind;
    cb_level level;
    const char *name; // the topic or the stage
    cb_text text;
    double share;
    bool is_taken; // of output
} event;

struct corebert_context {
    pid_t process;     // a forked child has a copy of the context, but not its thread
    atomic_int owners; // the caller, and each model
    atomic_bool is_busy;
    pthread_t thread;
    locale_t locale; // "C"
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    bool is_callers_turn;

    cb_call *function; // NULL ends the thread
    void *argument;
    event *event; // NULL once the function has returned
    cb_status status;
    cb_error error;
    cb_buffer result;
    const char *const *options; // of the call, or NULL
    corebert_option_style style;
    atomic_int cancel_reason;
    atomic_bool saves_when_cancelled, cleans_up_when_cancelled;
    double progress_time; // of the last report; 0 if no stage is under way

    atomic_llong step, checkpoint_step;
    const char *const _Atomic *operation;
    const char *_Atomic kernels; // NULL, or the next
    char kernels_text[128];

    corebert_log_callback *on_log;
    corebert_progress_callback *on_progress;
    corebert_output_callback *on_output;
    void *log_user, *progress_user, *output_user;
};

static _Thread_local corebert_context *current;

// Gives the turn away, and waits to get it back unless the thread is about to end.
static void yield_turn(corebert_context *c, bool is_caller, bool waits) {
    pthread_mutex_lock(&c->lock);
    c->is_callers_turn = !is_caller;
    pthread_cond_broadcast(&c->turn_changed);
    while (waits && c->is_callers_turn != is_caller)
        pthread_cond_wait(&c->turn_changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
}

// ---- On the context's thread

static void raise_event(corebert_context *c, event *e) {
    c->event = e;
    yield_turn(c, false, true);
    c->event = NULL;
}

static void send_message(void *context, cb_level level, const char *topic, const char *text) {
    corebert_context *c = context;
    char styled[4096];
    snprintf(styled, sizeof styled, "%s", text);
    cb_restyle_options(styled, c->style, c->options);
    if (c->on_log)
        raise_event(c, &(event){LOG, level, topic, .text = cb_text_of(styled)});
}

static void send_progress(void *context, const char *stage, double share, const char *details) {
    corebert_context *c = context;
    const double now = cb_wall_seconds();
    if (!c->on_progress ||
        (stage ? now - c->progress_time < PROGRESS_SECONDS : c->progress_time == 0))
        return;
    c->progress_time = stage ? now : 0;
    raise_event(c, &(event){PROGRESS, .name = stage, cb_text_of(details), share});
}

// A call that saves its work stops where it chooses, and must be able to read files afterwards.
static bool is_cancelled(void *context) {
    const corebert_context *c = context;
    return c->cancel_reason != 0 && !c->saves_when_cancelled;
}

cb_status cb_send_output(cb_text lines, cb_error *err) {
    event e = {OUTPUT, .text = lines, .is_taken = true};
    if (!current->on_output)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "the result has nowhere to go. Set corebert_on_output(), or give an "
                       "\"output\" where the command has one.");
    if (lines.size > 0)
        raise_event(current, &e);
    return e.is_taken ? CB_OK
                      : CB_FAIL(err, CB_FAILED, "cannot write the result. Check where it is sent.");
}

void cb_note_options(const char *const *options) {
    current->options = options;
}

cb_status cb_set_result(json_t *value, cb_error *err) {
    current->result.size = 0;
    const cb_status status = cb_json_line(value, &current->result, err);
    json_decref(value);
    return status;
}

int cb_cancel_reason(void) {
    return current ? current->cancel_reason : 0;
}

void cb_adopt_cancel_reason(int reason) {
    current->cancel_reason = reason;
}

void cb_save_when_cancelled(void) {
    current->saves_when_cancelled = true;
}

void cb_clean_up_when_cancelled(void) {
    current->cleans_up_when_cancelled = true;
}

void cb_note_training(int64_t step, int64_t checkpoint_step) {
    current->step = step;
    current->checkpoint_step = checkpoint_step;
}

void cb_note_kernels(const char *kernels) {
    if (!current)
        return;
    snprintf(current->kernels_text, sizeof current->kernels_text, "%s", kernels);
    current->kernels = current->kernels_text;
}

static void *serve(void *context) {
    corebert_context *c = current = context;
    uselocale(c->locale);
    fesetenv(FE_DFL_ENV); // a thread starts with its creator's
    c->operation = cb_pool_operation();
    const cb_logger logger = {c, send_message, send_progress, is_cancelled};
    cb_set_logger(&logger);
    for (yield_turn(c, false, true); c->function; yield_turn(c, false, true)) {
        cb_memory_begin();
        c->status = c->function(c->argument, &c->error);
        cb_log_progress_end();
    }
    cb_set_logger(NULL);
    cb_memory_tables_clear();
    return NULL;
}

// ---- On the caller's

static void run_callback(const corebert_context *c, event *e) {
    if (e->kind == LOG)
        c->on_log(c->log_user, (corebert_level)e->level, e->name, e->text.bytes);
    else if (e->kind == PROGRESS)
        c->on_progress(c->progress_user, e->name, e->share, e->text.bytes);
    else
        e->is_taken = c->on_output(c->output_user, e->text.bytes, e->text.size);
}

static bool is_inherited(const corebert_context *c) {
    return c->process != getpid();
}

// A call that is refused leaves the running one's state alone.
static bool begin_call(corebert_context *c) {
    return c && !is_inherited(c) && !atomic_exchange(&c->is_busy, true);
}

static void run_function(corebert_context *c, cb_call *function, void *argument) {
    c->function = function, c->argument = argument;
    for (yield_turn(c, true, true); c->event; yield_turn(c, true, true))
        run_callback(c, c->event);
}

corebert_status cb_context_call(corebert_context *c, cb_call *function, void *argument) {
    if (!begin_call(c))
        return COREBERT_BAD_INPUT;
    c->result.size = 0;
    c->cancel_reason = 0;
    c->step = 0;
    c->checkpoint_step = -1;
    c->kernels = NULL;
    c->saves_when_cancelled = c->cleans_up_when_cancelled = false;
    run_function(c, function, argument);
    const cb_status status = c->status;
    if (status == CB_OK)
        c->error.message[0] = '\0';
    else if (status == CB_STOPPED)
        cb_error_set(&c->error, "stopped before the end. Make the same call again to go on.");
    cb_restyle_options(c->error.message, c->style, c->options);
    c->options = NULL;
    c->is_busy = false;
    return (corebert_status)status;
}

void cb_context_clean_up(corebert_context *c, cb_call *function, void *argument) {
    if (!begin_call(c))
        return;
    run_function(c, function, argument);
    c->is_busy = false;
}

// The thread, and the pool that it starts, block every signal but a fault of their own. So the
// host's handlers run on the host's threads, and a closed pipe is an error like any other.
static bool start_thread(corebert_context *c) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, 0};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (const int *number = faults; *number; number++)
        sigdelset(&blocked, *number);
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const bool has_started = pthread_create(&c->thread, &attributes, serve, c) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return has_started;
}

corebert_context *corebert_context_new(void) {
    corebert_context *c = malloc(sizeof *c);
    if (!c)
        return NULL;
    *c = (corebert_context){.process = getpid(),
                            .owners = 1,
                            .locale = newlocale(LC_ALL_MASK, "C", (locale_t)0),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .turn_changed = PTHREAD_COND_INITIALIZER};
    if (!c->locale || !start_thread(c)) {
        if (c->locale)
            freelocale(c->locale);
        free(c);
        return NULL;
    }
    pthread_mutex_lock(&c->lock);
    while (!c->is_callers_turn)
        pthread_cond_wait(&c->turn_changed, &c->lock);
    pthread_mutex_unlock(&c->lock);
    return c;
}

void cb_context_retain(corebert_context *c) {
    c->owners++;
}

void cb_context_release(corebert_context *c) {
    if (is_inherited(c) || --c->owners > 0)
        return;
    c->function = NULL;
    yield_turn(c, true, false);
    pthread_join(c->thread, NULL);
    freelocale(c->locale);
    cb_buffer_free(&c->result);
    free(c);
}

void corebert_context_free(corebert_context *c) {
    if (!c)
        return;
    c->on_log = NULL, c->on_progress = NULL, c->on_output = NULL;
    cb_context_release(c);
}

const char *corebert_error(const corebert_context *c) {
    if (!c)
        return "there is no context, for lack of memory or of a thread.";
    if (is_inherited(c))
        return "this context and its models are the parent process's. Make new ones after fork().";
    return c->error.message;
}

const char *corebert_result(const corebert_context *c) {
    return c && !is_inherited(c) && c->result.size > 0 ? c->result.bytes : NULL;
}

bool corebert_cancel(corebert_context *c, int reason) {
    c->cancel_reason = reason != 0 ? reason : 1;
    return c->saves_when_cancelled || c->cleans_up_when_cancelled;
}

int corebert_cancel_reason(const corebert_context *c) {
    return c->cancel_reason;
}

void corebert_activity(const corebert_context *c, long long *step, long long *checkpoint_step,
                       const char **operation, const char **kernels) {
    *step = c->step, *checkpoint_step = c->checkpoint_step;
    *operation = *c->operation;
    *kernels = c->kernels;
}

void corebert_set_option_style(corebert_context *c, corebert_option_style style) {
    c->style = style;
}

void corebert_on_log(corebert_context *c, corebert_log_callback *callback, void *user) {
    c->on_log = callback, c->log_user = user;
}

void corebert_on_progress(corebert_context *c, corebert_progress_callback *callback, void *user) {
    c->on_progress = callback, c->progress_user = user;
}

void corebert_on_output(corebert_context *c, corebert_output_callback *callback, void *user) {
    c->on_output = callback, c->output_user = user;
}
