#include "core/base/profiler.h"

#include <assert.h>
#include <string.h>

static void add(cb_profile_entry *to, cb_profile_entry entry) {
    to->work.flops += entry.work.flops;
    to->work.bytes += entry.work.bytes;
    to->calls += entry.calls;
    to->seconds += entry.seconds;
    to->busy_seconds += entry.busy_seconds;
}

void cb_profiler_add(cb_profiler *profiler, cb_work work, double seconds, double busy_seconds) {
    int i = 0;
    while (i < profiler->count && strcmp(profiler->entries[i].work.name, work.name) != 0)
        i++;
    assert(i < CB_MOST_PROFILE_ENTRIES);
    if (i == profiler->count)
        profiler->entries[profiler->count++].work.name = work.name;
    add(&profiler->entries[i], (cb_profile_entry){work, 1, seconds, busy_seconds});
}

cb_profile_entry cb_profiler_total(const cb_profiler *profiler) {
    cb_profile_entry total = {.work.name = "total"};
    for (int i = 0; i < profiler->count; i++)
        add(&total, profiler->entries[i]);
    return total;
}
