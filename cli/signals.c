#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "core/base/arithmetic.h"

static atomic_int received;

static void note_signal(int number) {
    if (atomic_exchange(&received, number) != 0 && number == SIGINT)
        _exit(128 + SIGINT);
}

void cb_catch_stop_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1};
    const struct sigaction catch = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < CB_COUNT(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (numbers[i] != SIGHUP || before.sa_handler != SIG_IGN) // nohup must keep working
            sigaction(numbers[i], &catch, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

int cb_stop_signal(void) {
    return received;
}
