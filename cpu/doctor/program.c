#include "cpu/doctor/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/machine/procfs.h"

cb_program cb_program_read(const char *root, int pid) {
    const cb_procfs_folder home = cb_procfs_process(root, pid);
    cb_program program = {0};
    errno = 0;
    if (!cb_procfs_bytes(home.path, "environ", &program.environment))
        program.unreadable = errno ? errno : EIO;
    char *maps = cb_procfs_text(home.path, "maps");
    program.uses_gpu = maps && (strstr(maps, " /dev/nvidia-uvm") || strstr(maps, " /dev/kfd"));
    free(maps);
    return program;
}

void cb_program_free(cb_program *program) {
    cb_buffer_free(&program->environment);
}

const char *cb_program_variable(const cb_program *program, const char *name) {
    const size_t size = strlen(name);
    for (size_t at = 0; at < program->environment.size;) {
        const char *entry = program->environment.bytes + at;
        if (strncmp(entry, name, size) == 0 && entry[size] == '=')
            return entry + size + 1;
        at += strlen(entry) + 1;
    }
    return NULL;
}
