#include "config.h"

#include "core/dist/launcher.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/dist/module.h"
#include "core/io/file.h"

#define ALONE "; or add --no-mpi, for runs that have nothing to do with each other."

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    const long number = text ? strtol(text, NULL, 10) : 0;
    return (int)CB_MIN(CB_MAX(number, 0), 1 << 30);
}

// SLURM_NTASKS would not do: a batch script has it too.
cb_launch cb_launch_of_process(void) {
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < CB_COUNT(variables); i++)
        if (number_in(variables[i][1]) > 0)
            return (cb_launch){number_in(variables[i][0]), number_in(variables[i][1]),
                               .is_slurm = i > 0 && getenv("SLURM_STEP_NUM_TASKS")};
    return (cb_launch){0};
}

static cb_status load(int size, const cb_mpi_module **module, cb_error *err) {
    char path[CB_PATH_SIZE];
    if (!CB_WITH_MPI)
        return CB_FAIL(err, CB_FAILED,
                       "a launcher has started %d ranks, but this corebert was built without MPI. "
                       "Install libopenmpi-dev, and build it again with --with-mpi" ALONE,
                       size);
    if (!cb_module_find(path, CB_MPI_MODULE_FILE))
        return CB_FAIL(err, CB_FAILED,
                       CB_MPI_MODULE_FILE
                       " is missing. Put it beside the program, or run make install" ALONE);
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL); // MPI's own plug-ins need its symbols
    *module = library ? dlsym(library, CB_MPI_MODULE_SYMBOL) : NULL;
    if (!*module)
        return CB_FAIL(err, CB_FAILED,
                       "the MPI module does not load: %.500s. Install the MPI that it was built "
                       "with, or add its folder to LD_LIBRARY_PATH.",
                       dlerror());
    if (strcmp((*module)->version, PACKAGE_VERSION) != 0 || (*module)->comm_size != sizeof(cb_comm))
        return CB_FAIL(err, CB_FAILED,
                       "%s belongs to another build of corebert. Build and install the two "
                       "together.",
                       path);
    return CB_OK;
}

cb_status cb_launch_join(cb_launch launch, double timeout, cb_comm **comm, cb_error *err) {
    const cb_mpi_module *module;
    CB_TRY(load(launch.size, &module, err));
    CB_TRY(module->join(timeout, comm, err));
    if ((*comm)->size == launch.size)
        return CB_OK;
    return CB_FAIL(err, CB_FAILED,
                   "the launcher has started %d ranks, but MPI connects %d. %s" ALONE, launch.size,
                   (*comm)->size,
                   launch.is_slurm ? "Give srun --mpi=pmix, or for MPICH --mpi=pmi2"
                                   : "Use the mpirun of the MPI that corebert was built with");
}
