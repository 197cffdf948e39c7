// What the MPI module offers the program that loads it. The module calls nothing in the program.
#ifndef CB_DIST_MODULE_H
#define CB_DIST_MODULE_H

#include "core/comm.h"

#define CB_MPI_MODULE_FILE "corebert-mpi.so"
#define CB_MPI_MODULE_SYMBOL "CB_MPI_MODULE"

typedef struct {
    const char *version; // of the corebert that it belongs to
    size_t comm_size;    // tells apart builds of one version
    // Starts MPI, once in a process.
    cb_status (*join)(double timeout, cb_comm **comm, cb_error *err);
} cb_mpi_module;

#endif
