#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands/command.h"
#include "cli/terminal/console.h"

static const char *value_of(const char *const *options, const char *name) {
    const char *value = NULL;
    for (; options && options[0]; options += 2)
        if (strcmp(options[0] + strspn(options[0], "-"), name) == 0)
            value = options[1];
    return value;
}

// The library streams an --output that is standard output, where a terminal gets it escaped.
static void redirect_to_terminal(const char *path) {
    struct stat info;
    const int device = stat(path, &info) == 0 && S_ISCHR(info.st_mode)
                           ? open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)
                           : -1;
    if (device < 0)
        return;
    if (isatty(device))
        dup2(device, STDOUT_FILENO);
    close(device);
}

void cb_prepare_predict(const char *const *options) {
    const char *output = value_of(options, "output");
    if (output)
        redirect_to_terminal(output);
    if (value_of(options, "model") && !value_of(options, "data") && isatty(STDIN_FILENO))
        cb_console_line("Type a text on each line; Ctrl-D ends.");
}
