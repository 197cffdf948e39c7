// Which CPUs the calling thread may run on.
#ifndef CB_CPU_AFFINITY_H
#define CB_CPU_AFFINITY_H

#include <hwloc.h>
#include <stdbool.h>

// The thread's mask now.
bool cb_affinity_get(hwloc_bitmap_t cpus);
// The same, but undoing OpenMP's own binding: every CPU of its places.
bool cb_affinity_inherited(hwloc_bitmap_t cpus);
// False if the system refuses.
bool cb_affinity_set(hwloc_topology_t topology, hwloc_const_bitmap_t cpus);

#endif
