#include "config.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

#include "core/base/arithmetic.h"
#include "core/io/path.h"

// The loader has no name for the program itself. A library's may be relative to a working folder
// that has since changed, but its origin is not.
void cb_library_path(char *path) {
    static const char here;
    struct link_map *library = NULL;
    dladdr1(&here, &(Dl_info){0}, (void **)&library, RTLD_DL_LINKMAP);
    if (library && library->l_name[0] && dlinfo(library, RTLD_DI_ORIGIN, path) == 0)
        cb_string_append(path, CB_PATH_SIZE, "/%s", cb_path_name(library->l_name));
    else
        snprintf(path, CB_PATH_SIZE, "/proc/self/exe");
}

// Beside this code in a build folder; else where it is installed, even if the prefix has moved.
bool cb_module_find(char *path, const char *name) {
    char file[CB_PATH_SIZE], folder[CB_PATH_SIZE];
    cb_error ignored;
    cb_library_path(path);
    cb_path_absolute(file, path);
    cb_path_parent(folder, file);
    const char *const places[][2] = {{folder, ""},
                                     {folder, "/../lib/" PACKAGE_NAME},
                                     {folder, "/" PACKAGE_NAME},
                                     {CB_MODULE_FOLDER, ""}};
    for (size_t i = 0; i < CB_COUNT(places); i++)
        if (cb_path_format(path, &ignored, "%s%s/%s", places[i][0], places[i][1], name) == CB_OK &&
            cb_is_file(path))
            return true;
    return false;
}
