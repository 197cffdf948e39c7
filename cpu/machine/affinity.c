// Masks are read and set past hwloc's checks against the topology, which in a container or a VM
// may lack CPUs that the kernel does allow.
#include "cpu/machine/affinity.h"

#include <dlfcn.h>
#include <hwloc/linux.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>

#include "cpu/machine/procfs.h"

typedef struct {
    cpu_set_t sets[CB_MAX_CPUS / CPU_SETSIZE]; // one alone ends at 1024 CPUs
} kernel_mask;

bool cb_affinity_get(hwloc_bitmap_t cpus) {
    kernel_mask mask;
    if (sched_getaffinity(0, sizeof mask, mask.sets) != 0)
        return false;
    hwloc_bitmap_zero(cpus);
    for (unsigned cpu = 0; cpu < CB_MAX_CPUS; cpu++) {
        if (CPU_ISSET_S(cpu, sizeof mask, mask.sets) && hwloc_bitmap_set(cpus, cpu) != 0)
            return false;
    }
    return true;
}

// An OpenMP runtime's list of places.
typedef struct {
    int (*count)(void);
    int (*size)(int place);
    void (*cpus)(int place, int *ids);
} places;

// With clang's OpenMP, BLIS still loads libgomp, which binds the first thread before ours has
// looked. Then only libgomp knows the mask that there was.
static places find_places(void) {
#ifdef KMP_VERSION_MAJOR
    void *gomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (gomp) {
        places found;
        *(void **)&found.count = dlsym(gomp, "omp_get_num_places");
        *(void **)&found.size = dlsym(gomp, "omp_get_place_num_procs");
        *(void **)&found.cpus = dlsym(gomp, "omp_get_place_proc_ids");
        dlclose(gomp);
        if (found.count && found.size && found.cpus)
            return found;
    }
#endif
    const bool binds = omp_get_proc_bind() != omp_proc_bind_false;
    return (places){binds ? omp_get_num_places : NULL, omp_get_place_num_procs,
                    omp_get_place_proc_ids};
}

static bool add_place(hwloc_bitmap_t cpus, const places *list, int place) {
    const int count = list->size(place);
    int *ids = calloc((size_t)count + 1, sizeof *ids);
    bool added = ids != NULL;
    if (added)
        list->cpus(place, ids);
    for (int i = 0; added && i < count; i++)
        added = hwloc_bitmap_set(cpus, (unsigned)ids[i]) == 0;
    free(ids);
    return added;
}

// Asked to bind, libgomp narrows the first thread to one place before main, and new threads inherit
// that. All the places together are the mask that it found, or the CPUs that the user listed.
bool cb_affinity_inherited(hwloc_bitmap_t cpus) {
    const places list = find_places();
    const int count = list.count ? list.count() : 0;
    if (count == 0)
        return cb_affinity_get(cpus);
    hwloc_bitmap_zero(cpus);
    for (int place = 0; place < count; place++) {
        if (!add_place(cpus, &list, place))
            return false;
    }
    return !hwloc_bitmap_iszero(cpus);
}

bool cb_affinity_set(hwloc_topology_t topology, hwloc_const_bitmap_t cpus) {
    return hwloc_linux_set_tid_cpubind(topology, 0, cpus) == 0;
}
