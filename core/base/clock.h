#ifndef CB_BASE_CLOCK_H
#define CB_BASE_CLOCK_H

// Seconds since some fixed moment; never goes back.
double cb_wall_seconds(void);
// Seconds that the calling thread has spent on a CPU.
double cb_thread_seconds(void);

#endif
