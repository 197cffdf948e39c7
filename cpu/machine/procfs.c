#include "cpu/machine/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/base/arithmetic.h"

enum { LARGEST_FILE = 64 << 20 }; // mountinfo, on a host of many containers, runs to megabytes

cb_procfs_folder cb_procfs_process(const char *root, int pid) {
    cb_procfs_folder folder;
    if (pid == 0)
        snprintf(folder.path, sizeof folder.path, "%s/proc/self", root);
    else
        snprintf(folder.path, sizeof folder.path, "%s/proc/%d", root, pid);
    return folder;
}

bool cb_procfs_bytes(const char *folder, const char *name, cb_buffer *content) {
    char path[CB_PATH_SIZE];
    struct stat info;
    cb_error ignored;
    const bool found = cb_path_format(path, &ignored, "%s/%s", folder, name) == CB_OK &&
                       stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
                       cb_file_read(path, LARGEST_FILE, content, &ignored) == CB_OK;
    if (!found)
        cb_buffer_free(content);
    return found;
}

char *cb_procfs_text(const char *folder, const char *name) {
    cb_buffer content = {0};
    cb_procfs_bytes(folder, name, &content);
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

int cb_scan_thread_count(const char *text) {
    uint64_t count;
    if (!text || !cb_scan_number(&text, &count))
        return 0;
    text += strspn(text, " \t\n");
    return *text == '\0' || *text == ',' ? (int)CB_MIN(count, INT_MAX) : 0;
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
