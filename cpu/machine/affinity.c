// Masks are read and set past hwloc's checks against the topology, which in a container or a VM
// may lack CPUs that the kernel does allow.
#include "cpu/machine/affinity.h"

#include <hwloc/linux.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "cpu/machine/procfs.h"

bool cb_affinity_get(hwloc_bitmap_t cpus) {
    cpu_set_t *mask = CPU_ALLOC(CB_MAX_CPUS);
    const size_t size = CPU_ALLOC_SIZE(CB_MAX_CPUS);
    bool known = mask && sched_getaffinity(0, size, mask) == 0;
    if (known)
        hwloc_bitmap_zero(cpus);
    for (unsigned cpu = 0; known && cpu < CB_MAX_CPUS; cpu++)
        known = !CPU_ISSET_S(cpu, size, mask) || hwloc_bitmap_set(cpus, cpu) == 0;
    CPU_FREE(mask);
    return known;
}

static bool add_place(hwloc_bitmap_t cpus, int place) {
    const int count = omp_get_place_num_procs(place);
    int *ids = calloc((size_t)count + 1, sizeof *ids);
    bool added = ids != NULL;
    if (added)
        omp_get_place_proc_ids(place, ids);
    for (int i = 0; added && i < count; i++)
        added = hwloc_bitmap_set(cpus, (unsigned)ids[i]) == 0;
    free(ids);
    return added;
}

// Asked to bind, libgomp narrows the first thread to one place before main. It makes its places
// from the mask that it found, so together they give that back and never more.
bool cb_affinity_inherited(hwloc_bitmap_t cpus) {
    const int places = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places();
    if (places == 0)
        return cb_affinity_get(cpus);
    hwloc_bitmap_zero(cpus);
    for (int place = 0; place < places; place++) {
        if (!add_place(cpus, place))
            return false;
    }
    return true;
}

bool cb_affinity_set(hwloc_topology_t topology, hwloc_const_bitmap_t cpus) {
    return hwloc_linux_set_tid_cpubind(topology, 0, cpus) == 0;
}
