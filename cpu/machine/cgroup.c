#include "cpu/machine/cgroup.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"
#include "cpu/machine/procfs.h"

typedef struct {
    char folder[CB_PATH_SIZE];
    size_t root_size, mount_size; // how much of `folder` is the sysroot, and the mount point
    bool v1;
} cgroup;

static bool list_has(const char *list, const char *item) {
    for (; *list; list += strspn(list, ",")) {
        const cb_text entry = {list, strcspn(list, ",")};
        if (cb_text_equal(entry, cb_text_of(item)))
            return true;
        list += entry.size;
    }
    return false;
}

// Finds the controller among lines of "ID:CONTROLLERS:PATH", cutting them up. v2's line lists no
// controllers, and stands for all that no v1 line has.
static const char *find_membership(char *lines, const char *controller, const char **v1_list) {
    const char *v2_path = "/";
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && list_has(controllers, controller)) {
            *v1_list = controllers;
            return line;
        }
        if (line && !*controllers)
            v2_path = line;
    }
    return v2_path;
}

// mountinfo writes a space as \040.
static char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++, from++) {
        *to = *from;
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        }
    }
    *to = '\0';
    return path;
}

typedef struct {
    const char *point; // where it is mounted
    const char *top;   // the group that appears there
} mount;

// Takes "ID PARENT DEVICE TOP POINT OPTIONS... - TYPE SOURCE CONTROLLERS" if it is the hierarchy
// of the v1 controller, or for NULL the v2 one.
static bool parse_mount(char *line, const char *v1_controller, mount *found) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(type, v1_controller ? "cgroup" : "cgroup2") != 0 ||
        (v1_controller && !(tail && list_has(tail, v1_controller))))
        return false;
    char *fields[5];
    for (size_t i = 0; i < CB_COUNT(fields); i++) {
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    }
    *found = (mount){.top = unescape(fields[3]), .point = unescape(fields[4])};
    return true;
}

// The part of `path` below `top`, or NULL if it lies elsewhere.
static const char *path_below(const char *path, const char *top) {
    const size_t size = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, size) != 0 || (path[size] && path[size] != '/'))
        return NULL;
    const char *below = path + size;
    if (strcmp(below, "/..") == 0 || strncmp(below, "/../", 4) == 0)
        return NULL;
    return strcmp(below, "/") == 0 ? "" : below;
}

// The mount that shows most of the way to `path`; failing that, any of the right hierarchy.
static void find_mount(char *lines, const char *v1_controller, const char *path, mount *best) {
    bool shows_path = false;
    for (char *line; (line = strsep(&lines, "\n"));) {
        mount next;
        if (!parse_mount(line, v1_controller, &next))
            continue;
        const bool next_shows_path = path_below(path, next.top) != NULL;
        if (!shows_path || (next_shows_path && strlen(next.top) <= strlen(best->top))) {
            *best = next;
            shows_path = next_shows_path;
        }
    }
}

// Without mountinfo: v2 is at /sys/fs/cgroup, and v1 in folders there named after controllers.
static bool find_usual_v1_mount(const char *root, const char *name, char *point) {
    char folder[CB_PATH_SIZE];
    cb_error ignored;
    return name && cb_path_format(folder, &ignored, "%s/sys/fs/cgroup/%s", root, name) == CB_OK &&
           cb_is_folder(folder) &&
           cb_path_format(point, &ignored, "/sys/fs/cgroup/%s", name) == CB_OK;
}

// The kernel gives any process's groups as the reader sees them, so the mounts are the reader's.
static bool find_group(const char *root, int pid, const char *controller, cgroup *group) {
    char *memberships = cb_procfs_text(cb_procfs_process(root, pid).path, "cgroup");
    char *mounts = cb_procfs_text(root, "proc/self/mountinfo");
    const char *v1_list = NULL;
    const char *path = find_membership(memberships, controller, &v1_list);

    char usual[CB_PATH_SIZE] = "/sys/fs/cgroup";
    group->v1 = v1_list != NULL;
    if (v1_list || !memberships)
        group->v1 |= find_usual_v1_mount(root, v1_list, usual) ||
                     find_usual_v1_mount(root, controller, usual);
    mount found = {.point = usual, .top = "/"};
    find_mount(mounts, group->v1 ? controller : NULL, path, &found);

    const char *below = path_below(path, found.top);
    group->root_size = strlen(root);
    group->mount_size = group->root_size + strlen(found.point);
    cb_error ignored;
    const cb_status status =
        cb_path_format(group->folder, &ignored, "%s%s%s", root, found.point, below ? below : "");
    free(mounts);
    free(memberships);
    return status == CB_OK && (below || pid == 0); // the mount's top is our group, not another's
}

static bool go_to_parent(cgroup *group) {
    char *slash = strrchr(group->folder + group->mount_size, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static void name_file(char *string, size_t capacity, const cgroup *group, const char *name) {
    string[0] = '\0';
    cb_string_append(string, capacity, "%s/%s", group->folder + group->root_size, name);
}

// In CPUs; 0 without one, which v1 writes as "-1" and v2 as "max".
static double read_quota(const cgroup *group, const char *name) {
    uint64_t quota = 0, period = 100000; // microseconds; the kernel's default period
    char *text = cb_procfs_text(group->folder, name);
    const char *rest = text;
    if (text && cb_scan_number(&rest, &quota) && !cb_scan_number(&rest, &period))
        cb_procfs_number(group->folder, "cpu.cfs_period_us", NULL, &period);
    free(text);
    return period > 0 ? (double)quota / (double)period : 0;
}

void cb_cgroup_quota(const char *root, int pid, cb_machine *machine) {
    cgroup group;
    for (bool more = find_group(root, pid, "cpu", &group); more; more = go_to_parent(&group)) {
        const char *name = group.v1 ? "cpu.cfs_quota_us" : "cpu.max";
        const double quota = read_quota(&group, name);
        if (quota > 0 && (machine->cpu_quota == 0 || quota < machine->cpu_quota)) {
            machine->cpu_quota = quota;
            name_file(machine->quota_file, sizeof machine->quota_file, &group, name);
        }
    }
}

void cb_cgroup_throttling(const char *root, int pid, cb_throttlings *list) {
    cgroup group;
    for (bool more = find_group(root, pid, "cpu", &group); more; more = go_to_parent(&group)) {
        cb_throttling next = {0};
        cb_procfs_number(group.folder, "cpu.stat", "nr_periods", &next.periods);
        cb_procfs_number(group.folder, "cpu.stat", "nr_throttled", &next.throttled);
        name_file(next.file, sizeof next.file, &group, "cpu.stat");
        bool is_new = next.periods > 0;
        for (int i = 0; i < list->count; i++)
            is_new = is_new && strcmp(list->groups[i].file, next.file) != 0;
        if (is_new && list->count < (int)CB_COUNT(list->groups))
            list->groups[list->count++] = next;
    }
}

// Bytes in use, less the caches of pages, dentries and inodes, which the kernel gives up on demand.
static uint64_t memory_in_use(const cgroup *group) {
    static const char *const caches[2][3] = {{"active_file", "inactive_file", "slab_reclaimable"},
                                             {"total_active_file", "total_inactive_file"}};
    uint64_t used = 0, cache;
    cb_procfs_number(group->folder, group->v1 ? "memory.usage_in_bytes" : "memory.current", NULL,
                     &used);
    for (int i = 0; i < 3 && caches[group->v1][i]; i++)
        if (cb_procfs_number(group->folder, "memory.stat", caches[group->v1][i], &cache))
            used -= CB_MIN(cache, used);
    // v1 does not say how much of the kernel's memory is caches. Where it is large, nearly all is.
    if (group->v1 && cb_procfs_number(group->folder, "memory.kmem.usage_in_bytes", NULL, &cache))
        used -= CB_MIN(cache, used);
    return used;
}

static void apply_memory_limit(const cgroup *group, const char *name, const char *key,
                               cb_machine *machine) {
    const uint64_t none = machine->memory_total ? machine->memory_total : (uint64_t)1 << 62;
    uint64_t limit;
    if (!cb_procfs_number(group->folder, name, key, &limit) || limit == 0 || limit >= none)
        return;
    if (machine->memory_limit == 0 || limit < machine->memory_limit) {
        machine->memory_limit = limit;
        name_file(machine->memory_limit_file, sizeof machine->memory_limit_file, group, name);
    }
    const uint64_t used = memory_in_use(group);
    const uint64_t left = used < limit ? limit - used : 1; // 0 would mean "unknown"
    if (machine->memory_bytes == 0 || left < machine->memory_bytes)
        machine->memory_bytes = left;
}

void cb_cgroup_memory(const char *root, int pid, cb_machine *machine) {
    cgroup group;
    if (!find_group(root, pid, "memory", &group))
        return;
    do {
        apply_memory_limit(&group, group.v1 ? "memory.limit_in_bytes" : "memory.max", NULL,
                           machine);
        apply_memory_limit(&group, "memory.high", NULL, machine); // above it, a run crawls
    } while (go_to_parent(&group));
    // v1 also reports limits on the groups above the mount point.
    apply_memory_limit(&group, "memory.stat", "hierarchical_memory_limit", machine);
}

bool cb_cgroup_cpuset(const char *root, int pid, hwloc_bitmap_t cpus) {
    cgroup group;
    for (bool more = find_group(root, pid, "cpuset", &group); more; more = go_to_parent(&group)) {
        const char *effective = group.v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
        if (cb_procfs_cpus(group.folder, effective, NULL, cpus) ||
            cb_procfs_cpus(group.folder, "cpuset.cpus", NULL, cpus))
            return true;
    }
    return false;
}
