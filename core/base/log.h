// What the user should hear of. It goes to the calling thread's logger, if that has one.
#ifndef CB_BASE_LOG_H
#define CB_BASE_LOG_H

#include <stdint.h>

#include "core/base/findings.h"

typedef enum { CB_FACT, CB_NOTE, CB_WARNING } cb_level;

// Any function may be NULL. The first two are as corebert.h's callbacks.
typedef struct {
    void *context;
    void (*message)(void *context, cb_level level, const char *topic, const char *text);
    void (*progress)(void *context, const char *stage, double share, const char *details);
    bool (*is_cancelled)(void *context);
} cb_logger;

// For the calling thread. NULL is silent. The logger must last until the next call.
void cb_set_logger(const cb_logger *logger);

void cb_log(cb_level level, const char *format, ...) CB_PRINTF(2);
// A line of the plan: "rows", "770 train, 3,080 test".
void cb_log_fact(const char *topic, const char *format, ...) CB_PRINTF(2);
// As a warning.
void cb_log_finding(const cb_finding *finding);

// How far a stage has come, from 0 to 1; then details between two spaces, the most important first.
void cb_log_progress(const char *stage, double share, const char *format, ...) CB_PRINTF(3);
void cb_log_progress_end(void);

// CB_STOPPED once the calling thread's call has been cancelled. For long loops and waits.
cb_status cb_check_cancelled(void);

// The status of a call whose messages are dropped.
#define CB_QUIETLY(call) (cb_log_mute(), cb_log_unmute(call))
void cb_log_mute(void);
cb_status cb_log_unmute(cb_status status);

#endif
