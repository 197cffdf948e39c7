// Turns the signals that ask a run to end into a flag, so that it can save first.
#ifndef CB_CLI_TERMINAL_SIGNALS_H
#define CB_CLI_TERMINAL_SIGNALS_H

// Lets those signals end the program even as a container's process 1, which otherwise ignores them.
void cb_obey_stop_signals(void);

// From now on those signals remove this file, unless its name is empty by then, and end the
// program. The name must last until the next call, which may give NULL.
void cb_remove_when_stopped(const char *path);

// From now on SIGINT, SIGTERM, SIGHUP and SIGUSR1 only set the flag, though a second SIGINT quits
// at once.
void cb_catch_stop_signals(void);

// The signal that came, or 0.
int cb_stop_signal(void);
// Takes another rank's for its own.
void cb_adopt_stop_signal(int number);

#endif
