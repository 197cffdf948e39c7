// Where the library sends what the user should hear of; only cli prints. A NULL sink is silent.
#ifndef CB_BASE_LOG_H
#define CB_BASE_LOG_H

#include <stdint.h>

#include "core/base/error.h"

typedef enum { CB_NOTE, CB_WARNING } cb_level;

typedef struct {
    void *context;
    // One line, with no newline.
    void (*message)(void *context, cb_level level, const char *text);
    // A download's progress in bytes. `total` is 0 while unknown; the last call has done == total.
    void (*transfer)(void *context, const char *name, uint64_t done, uint64_t total);
} cb_logger;

void cb_log(const cb_logger *sink, cb_level level, const char *format, ...) CB_PRINTF(3);

#endif
