#include "core/base/findings.h"

#include "core/base/arithmetic.h"

cb_finding *cb_findings_add(cb_findings *findings, const char *id, const char *format, ...) {
    findings->count = CB_MIN(findings->count + 1, CB_MAX_FINDINGS);
    cb_finding *finding = &findings->items[findings->count - 1];
    *finding = (cb_finding){.id = id};
    CB_FORMAT_INTO(finding->message, format);
    return finding;
}

void cb_finding_fix(cb_finding *finding, const char *format, ...) {
    CB_FORMAT_INTO(finding->fix, format);
}

void cb_findings_sort(cb_findings *findings) {
    cb_finding *items = findings->items;
    for (int i = 1; i < findings->count; i++) {
        for (int j = i; j > 0 && items[j - 1].harmless && !items[j].harmless; j--) {
            const cb_finding harmless = items[j - 1];
            items[j - 1] = items[j];
            items[j] = harmless;
        }
    }
}

bool cb_findings_healthy(const cb_findings *findings) {
    for (int i = 0; i < findings->count; i++) {
        if (!findings->items[i].harmless)
            return false;
    }
    return true;
}
