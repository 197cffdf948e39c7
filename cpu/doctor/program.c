#include "cpu/doctor/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/machine/procfs.h"

static int read_threads_flag(const char *folder) {
    static const char flag[] = "--threads";
    cb_buffer arguments = {0}; // each with its NUL
    int threads = 0;
    cb_procfs_bytes(folder, "cmdline", &arguments);
    for (size_t at = 0; at + sizeof flag < arguments.size; at += strlen(arguments.bytes + at) + 1) {
        const char *argument = arguments.bytes + at;
        if (strcmp(argument, flag) == 0 || strncmp(argument, "--threads=", sizeof flag) == 0)
            threads = cb_scan_thread_count(argument + sizeof flag);
    }
    cb_buffer_free(&arguments);
    return threads;
}

cb_program cb_program_read(const char *root, int pid) {
    const cb_procfs_folder home = cb_procfs_process(root, pid);
    cb_program program = {.threads = read_threads_flag(home.path)};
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
