#include "config.h"

#include "core/base/arithmetic.h"
#include "core/io/path.h"

// Beside the program in a build folder; else where it is installed, even if the prefix has moved.
bool cb_module_find(char *path, const char *name) {
    char program[CB_PATH_SIZE], folder[CB_PATH_SIZE];
    cb_error ignored;
    cb_path_absolute(program, "/proc/self/exe");
    cb_path_parent(folder, program);
    const char *const places[][2] = {
        {folder, ""}, {folder, "/../lib/" PACKAGE_NAME}, {CB_MODULE_FOLDER, ""}};
    for (size_t i = 0; i < CB_COUNT(places); i++)
        if (cb_path_format(path, &ignored, "%s%s/%s", places[i][0], places[i][1], name) == CB_OK &&
            cb_is_file(path))
            return true;
    return false;
}
