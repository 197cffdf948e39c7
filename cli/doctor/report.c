#include <stdarg.h>
#include <stdio.h>

#include "cli/doctor/doctor.h"
#include "cli/terminal/display.h"
#include "core/io/json.h"

void cb_doctor_print(const char *format, ...) {
    char text[2048], shown[4 * sizeof text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cb_display(shown, sizeof shown, text, CB_ANY_WIDTH);
    puts(shown);
}

void cb_doctor_print_findings(const cb_findings *findings, const char *verdict) {
    for (const cb_finding *f = findings->items; f < findings->items + findings->count; f++) {
        putchar('\n');
        cb_doctor_print("%s: %s", f->id, f->message);
        cb_doctor_print("  %s", f->fix);
    }
    if (cb_findings_healthy(findings))
        printf("\n%s\n", verdict);
}

json_t *cb_doctor_findings_json(const cb_findings *findings) {
    json_t *list = json_array();
    for (const cb_finding *f = findings->items; f < findings->items + findings->count; f++)
        json_array_append_new(list, json_pack("{s:s, s:o, s:o, s:b}", "id", f->id, "message",
                                              cb_json_string(f->message), "fix",
                                              cb_json_string(f->fix), "harmless", f->harmless));
    return list;
}

json_t *cb_doctor_positive_or_null(double value) {
    return value > 0 ? json_real(value) : json_null();
}
