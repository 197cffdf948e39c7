// Other machines, described by hwloc's variables and by files in the scratch folder.
#include "cpu/machine/machine.h"

#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/io/file.h"
#include "cpu/machine/plan.h"
#include "tests/support/unit.h"

#define GIB ((uint64_t)1 << 30)

static cb_machine machine;
static char sysroot[32];

static void put(const char *name, const char *text) {
    char path[CB_PATH_SIZE];
    assert_ok(cb_path_join(path, sysroot, name, &err));
    scratch_file(path, text);
}

static int new_sysroot(void **state) {
    (void)state;
    static int count;
    snprintf(sysroot, sizeof sysroot, "root%d", count++);
    put("proc/meminfo", "MemTotal:       67108864 kB\nMemFree: 1 kB\nMemAvailable: 33554432 kB\n");
    return unsetenv("HWLOC_XMLFILE") | unsetenv("HWLOC_THISSYSTEM") | unsetenv("OMP_NUM_THREADS") |
           unsetenv("OMP_THREAD_LIMIT") | setenv("HWLOC_SYNTHETIC", "core:8 pu:2", 1);
}

static cb_status examine(const char *root) {
    cb_machine_free(&machine);
    return cb_machine_examine(&machine, root, &err);
}

static void look(void) {
    assert_ok(examine(scratch_path(sysroot)));
}

static void look_at(const char *topology) {
    setenv("HWLOC_SYNTHETIC", topology, 1);
    look();
}

#define assert_order(...)                                                                          \
    do {                                                                                           \
        const int order[] = {__VA_ARGS__};                                                         \
        assert_int_equal(machine.cpus_allowed, sizeof order / sizeof *order);                      \
        assert_memory_equal(machine.cpus, order, sizeof order);                                    \
    } while (0)

static void every_size_gets_a_thread_per_core(void **state) {
    (void)state;
    for (int cores = 1; cores <= 256; cores += cores < 16 ? 1 : 24) {
        for (int siblings = 1; siblings <= 4; siblings *= 2) {
            char topology[64];
            snprintf(topology, sizeof topology, "core:%d pu:%d", cores, siblings);
            setenv("HWLOC_SYNTHETIC", topology, 1);
            assert_ok(examine(NULL));
            assert_int_equal(machine.cpus_allowed, cores * siblings);
            assert_null(machine.topology);
            const cb_thread_plan plan = cb_plan_threads(&machine, 0);
            assert_int_equal(plan.threads, cores);
            assert_true(plan.pinned);
            for (int thread = 0; thread < cores; thread++)
                assert_int_equal(machine.cpus[thread], thread * siblings);
        }
    }
}

static void nodes_and_caches_are_read(void **state) {
    (void)state;
    const char *server = "package:2 numa:2 l3:1(size=8000000) l2:4(size=1000000) "
                         "l1d:1(size=32000) core:1 pu:2";
    look_at(server);
    assert_int_equal(machine.packages, 2);
    assert_int_equal(machine.numa_nodes, 4);
    assert_int_equal(machine.l1_bytes, 32000);
    assert_int_equal(machine.l2_bytes, 1000000);
    assert_int_equal(machine.l3_bytes, 8000000);
    put("proc/self/status", "Cpus_allowed_list:\t8-15\n");
    look();
    assert_int_equal(machine.numa_nodes, 1);
    assert_int_equal(machine.cores_total, 16);
}

static void cores_come_before_siblings_in_any_mask(void **state) {
    (void)state;
    look_at("core:3 pu:2(indexes=0,3,1,4,2,5)");
    assert_order(0, 1, 2, 3, 4, 5);
    put("proc/self/status", "Name:\tx\nCpus_allowed:\tff\nCpus_allowed_list:\t1,3-4,2000\n");
    look();
    assert_order(1, 3, 4);
    assert_int_equal(machine.cores_allowed, 2);

    put("proc/self/status", "Cpus_allowed_list:\t1030-1033\n");
    look_at("package:8 core:80 pu:2");
    assert_order(1030, 1032, 1031, 1033);
}

static void nonsense_falls_back_to_the_allowed_cpus(void **state) {
    (void)state;
    const char *const topologies[] = {"package:16 core:1 pu:1", "pu:16", "core:1 pu:16", NULL};
    for (const char *const *topology = topologies; *topology; topology++) {
        look_at(*topology);
        assert_int_equal(machine.cores_allowed, 16);
        assert_int_equal(machine.numa_nodes, 1);
        assert_int_equal(machine.l2_bytes, 0);
    }
    put("proc/self/status", "Cpus_allowed_list:\t40-41\n");
    look();
    assert_order(40, 41);
    assert_int_equal(machine.cores_allowed, 2);
}

#if HWLOC_API_VERSION >= 0x00020400
// Four cores of two CPUs each, of which the last two cores are the faster kind.
static void look_at_two_kinds(char *slow_megahertz) {
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, "core:4 pu:2"), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    for (int rank = 0; rank < 2; rank++) {
        struct hwloc_info_s info = {"FrequencyMaxMHz", rank ? "5000" : slow_megahertz};
        hwloc_bitmap_from_ulong(cpus, rank ? 0xf0 : 0x0f);
        assert_int_equal(
            hwloc_cpukinds_register(topology, cpus, rank, slow_megahertz != NULL, &info, 0), 0);
    }
    const char *path = scratch_path("kinds.xml");
    assert_int_equal(hwloc_topology_export_xml(topology, path, 0), 0);
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
    unsetenv("HWLOC_SYNTHETIC");
    setenv("HWLOC_XMLFILE", path, 1);
    look();
}

static void fast_cores_come_first(void **state) {
    (void)state;
    look_at_two_kinds("3600");
    assert_int_equal(machine.efficiency_cores, 2);
    assert_order(4, 6, 0, 2, 5, 7, 1, 3);
    assert_string_equal(machine.fast_list.text, "4,6");
    look_at_two_kinds(NULL);
    assert_int_equal(machine.efficiency_cores, 2);
    look_at_two_kinds("4900");
    assert_int_equal(machine.efficiency_cores, 0);
}
#endif

static void v2_takes_the_tightest_limits_on_the_path(void **state) {
    (void)state;
    put("proc/self/cgroup", "0::/pods/pod:1/app\n");
    put("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "2 1 0:2 / /sys/fs/cgroup/a\\040b rw shared:4 - cgroup2 none rw\n");
    put("sys/fs/cgroup/cpu.max", "1000 100000\n"); // above the mount point
    put("sys/fs/cgroup/a b/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/a b/pods/cpu.max", "125000 50000\n");
    put("sys/fs/cgroup/a b/pods/pod:1/cpu.max", "400000 100000\n");
    put("sys/fs/cgroup/a b/pods/cpuset.cpus.effective", "0-11\n");
    put("sys/fs/cgroup/a b/pods/pod:1/app/cpuset.cpus", "\n");
    put("proc/self/status", "Cpus_allowed_list:\t4-15\n");
    look();
    assert_near(machine.cpu_quota, 2.5, 0);
    assert_string_equal(machine.quota_file, "/sys/fs/cgroup/a b/pods/cpu.max");
    assert_string_equal(machine.allowed_list.text, "4-11");
    assert_string_equal(machine.cpuset_list.text, "0-11");
    assert_int_equal(cb_plan_threads(&machine, 0).threads, 3);
}

static void v1_is_found_inside_a_container(void **state) {
    (void)state;
    put("proc/self/cgroup", "5:cpuset:/docker/c1\n4:cpu,cpuacct:/docker/c1/job\n"
                            "3:memory:/docker/c1\n0::/\n");
    put("proc/self/mountinfo",
        "1 0 0:1 /docker/c1 /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "2 0 0:2 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
        "3 0 0:2 /docker/c /sys/fs/cgroup/other ro - cgroup cgroup rw,cpu,cpuacct\n"
        "4 0 0:3 /docker/c1 /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
        "5 0 0:4 / /sys/fs/cgroup/unified ro - cgroup2 cgroup2 rw\n");
    put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "200000\n");
    put("sys/fs/cgroup/cpuset/cpuset.cpus", "2-3,6\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    look();
    assert_near(machine.cpu_quota, 0.5, 0);
    assert_order(2, 6, 3);
    assert_int_equal(machine.memory_limit, 0);
    assert_int_equal(machine.memory_bytes, 32 * GIB);

    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3221225472\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 5\ntotal_inactive_file 2147483648\n"
                                            "hierarchical_memory_limit 4294967296\n");
    look();
    assert_int_equal(machine.memory_limit, 4 * GIB);
    assert_int_equal(machine.memory_bytes, 3 * GIB);
    put("sys/fs/cgroup/memory/memory.kmem.usage_in_bytes", "536870912\n");
    look();
    assert_int_equal(machine.memory_bytes, 3 * GIB + GIB / 2);
}

static void the_usual_mounts_serve_without_mountinfo(void **state) {
    (void)state;
    put("sys/fs/cgroup/cpu.max", "200000 100000\n");
    look();
    assert_near(machine.cpu_quota, 2, 0);
    put("proc/self/cgroup", "0::/../outside\n");
    put("sys/fs/outside/cpu.max", "1000 100000\n");
    look();
    assert_near(machine.cpu_quota, 2, 0);
    put("proc/self/cgroup", "2:cpu,cpuacct:/job\n");
    put("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "300000\n");
    look();
    assert_near(machine.cpu_quota, 3, 0);
}

static void caches_do_not_count_as_used(void **state) {
    (void)state;
    put("proc/self/cgroup", "0::/a/b\n");
    put("sys/fs/cgroup/a/b/memory.max", "4294967296\n");
    put("sys/fs/cgroup/a/b/memory.high", "max\n");
    put("sys/fs/cgroup/a/b/memory.current", "4294967296\n");
    put("sys/fs/cgroup/a/b/memory.stat", "inactive_file 2147483648\nactive_file 1073741824\n");
    look();
    assert_int_equal(machine.memory_bytes, 3 * GIB);
    put("sys/fs/cgroup/a/b/memory.stat", "slab_reclaimable 2147483648\nslab_unreclaimable 5\n");
    look();
    assert_int_equal(machine.memory_bytes, 2 * GIB);

    // A wider parent that others have filled.
    put("sys/fs/cgroup/a/memory.max", "8589934592\n");
    put("sys/fs/cgroup/a/memory.current", "7516192768\n");
    look();
    assert_int_equal(machine.memory_limit, 4 * GIB);
    assert_int_equal(machine.memory_bytes, GIB);
    put("sys/fs/cgroup/a/memory.current", "9000000000\n");
    look();
    assert_int_equal(machine.memory_bytes, 1);
}

static void garbled_files_set_no_limit(void **state) {
    (void)state;
    const char *const texts[] = {"",      "\n",
                                 "junk",  "-5",
                                 "9-3 0", "0-4000000000",
                                 "0,",    "::",
                                 " - ",   "99999999999999999999999",
                                 NULL};
    const char *const names[] = {"proc/self/cgroup",          "proc/self/mountinfo",
                                 "proc/self/status",          "proc/meminfo",
                                 "sys/fs/cgroup/cpuset.cpus", NULL};
    put("sys/fs/cgroup/cpu.max", "100000 0\n");
    char pipe_path[CB_PATH_SIZE];
    assert_ok(cb_path_join(pipe_path, scratch_path(sysroot), "sys/fs/cgroup/memory.max", &err));
    assert_int_equal(mkfifo(pipe_path, 0600), 0);
    for (const char *const *text = texts; *text; text++) {
        for (const char *const *name = names; *name; name++)
            put(*name, *text);
        look();
        assert_int_equal(machine.cpus_allowed, 16);
        assert_near(machine.cpu_quota, 0, 0);
        assert_int_equal(machine.memory_bytes, 0);
    }
}

static void thread_variables_are_read(void **state) {
    (void)state;
    const struct {
        const char *text;
        int count;
    } cases[] = {{"3", 3}, {" 4,2", 4}, {"", 0}, {"0", 0}, {"-1", 0}, {"2x", 0}};
    setenv("OMP_THREAD_LIMIT", "6", 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        setenv("OMP_NUM_THREADS", cases[i].text, 1);
        look();
        assert_int_equal(machine.omp_num_threads, cases[i].count);
        assert_int_equal(machine.omp_thread_limit, 6);
    }
}

static void bad_descriptions_are_errors(void **state) {
    (void)state;
    assert_fails(examine(scratch_path("absent")), CB_BAD_INPUT, "absent", "--sysroot");
    setenv("HWLOC_SYNTHETIC", "many cores", 1);
    assert_fails(examine(NULL), CB_BAD_INPUT, "HWLOC_SYNTHETIC", "many cores");
    unsetenv("HWLOC_SYNTHETIC");
    setenv("HWLOC_XMLFILE", scratch_file("bad.xml", "<topology"), 1);
    assert_fails(examine(NULL), CB_BAD_INPUT, "bad.xml", "HWLOC_XMLFILE");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_size_gets_a_thread_per_core, new_sysroot),
        cmocka_unit_test_setup(nodes_and_caches_are_read, new_sysroot),
        cmocka_unit_test_setup(cores_come_before_siblings_in_any_mask, new_sysroot),
        cmocka_unit_test_setup(nonsense_falls_back_to_the_allowed_cpus, new_sysroot),
#if HWLOC_API_VERSION >= 0x00020400
        cmocka_unit_test_setup(fast_cores_come_first, new_sysroot),
#endif
        cmocka_unit_test_setup(v2_takes_the_tightest_limits_on_the_path, new_sysroot),
        cmocka_unit_test_setup(v1_is_found_inside_a_container, new_sysroot),
        cmocka_unit_test_setup(the_usual_mounts_serve_without_mountinfo, new_sysroot),
        cmocka_unit_test_setup(caches_do_not_count_as_used, new_sysroot),
        cmocka_unit_test_setup(garbled_files_set_no_limit, new_sysroot),
        cmocka_unit_test_setup(thread_variables_are_read, new_sysroot),
        cmocka_unit_test_setup(bad_descriptions_are_errors, new_sysroot),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_machine_free(&machine);
    return failures;
}
