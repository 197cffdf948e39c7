// What was found to be wrong, with the evidence and a fix.
#ifndef CB_BASE_FINDINGS_H
#define CB_BASE_FINDINGS_H

#include <stdbool.h>

#include "core/base/error.h"
#include "core/base/figure.h"

enum { CB_MAX_FINDINGS = 24 };

typedef struct {
    const char *id;    // "cpu-quota"; a string literal
    char message[768]; // whole sentences, with the evidence
    char fix[512];     // a sentence; or a command or a flag to paste, perhaps with a # comment
    bool harmless;     // it explains what one sees; a machine with only these is healthy
} cb_finding;

// Start from {0}.
typedef struct {
    cb_finding items[CB_MAX_FINDINGS];
    int count;
} cb_findings;

// Appends a finding with this message and returns it. A full list loses its last one.
cb_finding *cb_findings_add(cb_findings *findings, const char *id, const char *format, ...)
    CB_PRINTF(3);
void cb_finding_fix(cb_finding *finding, const char *format, ...) CB_PRINTF(2);

// Moves the harmless ones to the end, keeping the order otherwise.
void cb_findings_sort(cb_findings *findings);
bool cb_findings_healthy(const cb_findings *findings);

#endif
