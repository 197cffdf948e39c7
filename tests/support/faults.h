// Makes one of our own allocations or writes fail. Link with $(fault_flags), which sends those
// calls here. Each thread counts its own calls.
//
// A program is steered by its environment: CB_FAULT=N fails the Nth call, and CB_FAULT_SITES=FILE
// lists the first call from each call stack, as its number, a hash of the stack and the wrapper.
// CB_KILL=N kills it once it has made or removed its Nth name on the disk. CB_NO_TMPFILE=1 stands
// for a file system without O_TMPFILE. A forked process is left alone.
#ifndef CB_TESTS_FAULTS_H
#define CB_TESTS_FAULTS_H

#include <stdbool.h>

// Fails the Nth call from now; 0 for none.
void fault_set(long call);
bool fault_has_struck(void);

#endif
