#include "core/base/profiler.h"

#include <assert.h>
#include <string.h>

static void add(cb_account *to, cb_account entry) {
    to->work.flops += entry.work.flops;
    to->work.bytes += entry.work.bytes;
    to->calls += entry.calls;
    to->seconds += entry.seconds;
    to->busy_seconds += entry.busy_seconds;
}

void cb_ledger_enter(cb_ledger *ledger, cb_work work, double seconds, double busy_seconds) {
    int i = 0;
    while (i < ledger->count && strcmp(ledger->accounts[i].work.name, work.name) != 0)
        i++;
    assert(i < CB_MOST_ACCOUNTS);
    if (i == ledger->count)
        ledger->accounts[ledger->count++].work.name = work.name;
    add(&ledger->accounts[i], (cb_account){work, 1, seconds, busy_seconds});
}

cb_account cb_ledger_total(const cb_ledger *ledger) {
    cb_account total = {.work.name = "total"};
    for (int i = 0; i < ledger->count; i++)
        add(&total, ledger->accounts[i]);
    return total;
}
