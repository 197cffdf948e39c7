#include "cpu/machine/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/io/file.h"

enum { LARGEST_FILE = 64 << 20 }; // mountinfo, on a host of many containers, runs to megabytes

char *cb_procfs_text(const char *folder, const char *name) {
    char path[CB_PATH_SIZE];
    struct stat info;
    cb_buffer content = {0};
    cb_error ignored;
    if (cb_path_format(path, &ignored, "%s/%s", folder, name) != CB_OK || stat(path, &info) != 0 ||
        !S_ISREG(info.st_mode) || cb_file_read(path, LARGEST_FILE, &content, &ignored) != CB_OK)
        cb_buffer_free(&content);
    return content.bytes;
}

// What follows the key, or "".
static const char *find_value(const char *text, const char *key) {
    if (!text || !key)
        return text ? text : "";
    const size_t size = strlen(key);
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        if (strncmp(line, key, size) == 0 && isblank((unsigned char)line[size]))
            return line + size;
        line += strcspn(line, "\n");
    }
    return "";
}

bool cb_scan_number(const char **text, uint64_t *number) {
    const char *digits = *text + strspn(*text, " \t");
    if (!isdigit((unsigned char)*digits))
        return false;
    char *end;
    errno = 0;
    const uint64_t value = strtoull(digits, &end, 10);
    if (errno)
        return false;
    *text = end;
    *number = value;
    return true;
}

bool cb_procfs_number(const char *folder, const char *name, const char *key, uint64_t *number) {
    char *text = cb_procfs_text(folder, name);
    const char *value = find_value(text, key);
    const bool found = cb_scan_number(&value, number);
    free(text);
    return found;
}

static bool scan_cpus(const char *list, hwloc_bitmap_t cpus) {
    for (uint64_t first; cb_scan_number(&list, &first); list++) {
        uint64_t last = first;
        if (*list == '-' && (list++, !cb_scan_number(&list, &last)))
            return false;
        if (first > last || last >= CB_MAX_CPUS ||
            hwloc_bitmap_set_range(cpus, (unsigned)first, (int)last) != 0)
            return false;
        if (*list != ',')
            return *list == '\n' || *list == '\0';
    }
    return false;
}

bool cb_procfs_cpus(const char *folder, const char *name, const char *key, hwloc_bitmap_t cpus) {
    char *text = cb_procfs_text(folder, name);
    hwloc_bitmap_t listed = hwloc_bitmap_alloc();
    const bool found =
        listed && scan_cpus(find_value(text, key), listed) && hwloc_bitmap_copy(cpus, listed) == 0;
    hwloc_bitmap_free(listed);
    free(text);
    return found;
}
