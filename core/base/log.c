#include "core/base/log.h"

static _Thread_local const cb_logger *logger;
static _Thread_local int mutes;

void cb_set_logger(const cb_logger *new_logger) {
    logger = new_logger;
}

void cb_log_mute(void) {
    mutes++;
}

cb_status cb_log_unmute(cb_status status) {
    mutes--;
    return status;
}

static void send(cb_level level, const char *topic, const char *text) {
    if (logger && logger->message && mutes == 0)
        logger->message(logger->context, level, topic, text);
}

void cb_log(cb_level level, const char *format, ...) {
    char text[4096];
    CB_FORMAT_INTO(text, format);
    send(level, NULL, text);
}

void cb_log_fact(const char *topic, const char *format, ...) {
    char text[4096];
    CB_FORMAT_INTO(text, format);
    send(CB_FACT, topic, text);
}

void cb_log_finding(const cb_finding *finding) {
    cb_log(CB_WARNING, "%s %s (%s)", finding->message, finding->fix, finding->id);
}

void cb_log_progress(const char *stage, double share, const char *format, ...) {
    char details[512];
    if (!logger || !logger->progress)
        return;
    CB_FORMAT_INTO(details, format);
    logger->progress(logger->context, stage, share > 1 ? 1 : share > 0 ? share : 0, details);
}

void cb_log_progress_end(void) {
    if (logger && logger->progress)
        logger->progress(logger->context, NULL, 0, "");
}

cb_status cb_check_cancelled(void) {
    return logger && logger->is_cancelled && logger->is_cancelled(logger->context) ? CB_STOPPED
                                                                                   : CB_OK;
}
