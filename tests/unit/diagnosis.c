// Every finding about a running process, from two samples of a made-up /proc.
#include "cpu/doctor/diagnosis.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/machine/gpu.h"
#include "tests/support/scene.h"
#include "tests/support/unit.h"

static cb_sample before, after;
static cb_activity activity;
static cb_machine machine;
static cb_findings findings;

static void begin(int pid) {
    cb_sample_free(&before);
    scene_write(0);
    assert_ok(cb_sample_take(&before, scene_root(), pid, &err));
}

static cb_status end(void) {
    cb_sample_free(&after);
    cb_activity_free(&activity);
    scene_write(2);
    CB_TRY(cb_sample_take(&after, scene_root(), before.pid, &err));
    after.seconds = before.seconds + 2;
    return cb_activity_between(&activity, &before, &after, &err);
}

static void diagnose(void) {
    cb_machine_free(&machine);
    assert_ok(cb_machine_examine_process(&machine, scene_root(), activity.worker.pid, activity.mask,
                                         &err));
    cb_program program = cb_program_read(scene_root(), activity.worker.pid);
    findings = cb_diagnose(&machine, &program, &activity);
    cb_program_free(&program);
}

static void expect_last(const char *evidence, const char *fix) {
    const cb_finding *last = &findings.items[findings.count - 1];
    if (!strstr(last->message, evidence) || !strstr(last->fix, fix))
        fail_msg("no \"%s\" or \"%s\" in: %s %s", evidence, fix, last->message, last->fix);
}

// Watching process 100 gives exactly these ids, of which the last holds the evidence and the fix.
static void expect(const char *ids, const char *evidence, const char *fix) {
    begin(100);
    assert_ok(end());
    diagnose();
    char found[256] = "";
    for (int i = 0; i < findings.count; i++)
        cb_string_append(found, sizeof found, "%s%s", i ? " " : "", findings.items[i].id);
    assert_string_equal(found, ids);
    if (findings.count > 0)
        expect_last(evidence, fix);
}

static void set_masks(const char *mask, int cpus) {
    for (int i = 0; i < scene.thread_count; i++) {
        scene.threads[i].mask = mask;
        scene.threads[i].cpu %= cpus;
    }
}

static void a_thread_on_each_core_is_healthy(void **state) {
    (void)state;
    scene_add(100, 4, 0.96, 0.04);
    scene_add(100, 9, 0.001, 0); // a pool that sleeps
    scene.cpus[2].others = scene.cpus[3].stolen = 0.03;
    scene.cpus[7].others = 1; // outside its mask
    scene_file("proc/100/environ", "OMP_NUM_THREADS=4|OPENBLAS_NUM_THREADS=1|");
    expect("", "", "");
    assert_int_equal(activity.threads, 13);
    assert_int_equal(activity.working_threads, 4);
    assert_near(activity.watched.load, 3.85, 0.01);
    assert_near(activity.cpus[2].own, 0.96, 0.01);
    assert_near(activity.cpus[2].others, 0.03, 0.01);
    assert_false(activity.cpus[7].allowed);
}

static void a_narrow_mask_is_the_workers_not_the_wrappers(void **state) {
    (void)state;
    scene_add(200, 2, 1, 0)->parent = 100;
    set_masks("0-1", 2);
    scene_add(100, 1, 0, 0)->name = "bash";
    expect("affinity-mask", "affinity mask allows 2 of the 4 CPUs (0-1)", "taskset -acp 0-3 200");
    scene_file("proc/200/environ", "GOMP_CPU_AFFINITY=0-1; rm x|");
    expect("affinity-mask", "GOMP_CPU_AFFINITY=0-1; rm x", "unset GOMP_CPU_AFFINITY  #");
    scene_file("sys/fs/cgroup/job/cpuset.cpus.effective", "0-1\n");
    expect("affinity-mask", "cpuset allows 2", "--cpuset-cpus 0-3");
}

static void workers_that_inherit_one_cpu_are_found(void **state) {
    (void)state;
    scene_add(100, 1, 0.3, 0)->cpu = 1;
    for (int worker = 200; worker <= 400; worker += 100) {
        scene_thread *t = scene_add(worker, 1, 0.33, 0.67);
        t->parent = 100;
        t->mask = "0";
    }
    scene_file("proc/200/environ", "OMP_PROC_BIND=true|");
    expect("affinity-mask", "3 working threads are all bound to CPU 0", "unset OMP_PROC_BIND");
}

static void a_quota_throttles_without_any_rival(void **state) {
    (void)state;
    scene_file("sys/fs/cgroup/cpu.max", "200000 100000\n");
    scene_add(100, 2, 1, 0);
    expect("cpu-quota", "(/sys/fs/cgroup/cpu.max) grants the time of 2 CPUs", "--cpus 4");
    scene.thread_count = 0;
    scene_add(100, 4, 0.5, 0.5);
    scene.throttled = 0.9;
    scene.cpus[0].others = scene.cpus[1].others = 0.3; // which it leaves room for
    expect("cpu-quota oversubscribed throttled", "18 of 20 periods (/sys/fs/cgroup/job/cpu.stat)",
           "--cpus 4");
}

static void a_variable_is_blamed_only_if_it_matches(void **state) {
    (void)state;
    scene_add(100, 1, 1, 0);
    expect("too-few-threads", "Only 1 thread is working", "torch.set_num_threads(4)");
    scene_file("proc/100/environ", "XOMP_NUM_THREADS=1|OMP_NUM_THREADS=3|MKL_NUM_THREADS=1x");
    expect("too-few-threads", "where 4 cores could be", "--threads 4");
    scene_file("proc/100/environ", "A=b|OMP_NUM_THREADS=1|MKL_NUM_THREADS=1,$(rm x)");
    expect("thread-env", "OMP_NUM_THREADS=1, MKL_NUM_THREADS=1,$(rm x), so 1 thread is",
           "unset OMP_NUM_THREADS MKL_NUM_THREADS  #");
    assert_false(cb_findings_healthy(&findings));
    scene_file("proc/100/maps", "200000000-200200000 rw-s 0 00:05 9   /dev/nvidia-uvm\n");
    expect("thread-env", "normal if the GPU", "nvidia-smi");
    assert_true(cb_findings_healthy(&findings));
}

static void a_process_is_judged_by_the_threads_that_it_asked_for(void **state) {
    (void)state;
    scene_add(100, 2, 1, 0);
    scene_file("proc/100/cmdline", "corebert|train|--threads|2|");
    expect("", "", "");
    scene_file("proc/100/cmdline", "corebert|train|--threads=2|");
    expect("", "", "");
    scene_file("proc/100/cmdline", "corebert|train|--threads|3|");
    expect("too-few-threads", "where 3 cores could be", "");
    scene_file("proc/100/cmdline", "corebert|train|--threads-per-core=2|--threads|");
    expect("too-few-threads", "where 4 cores could be", "");
}

static void ranks_of_one_thread_fill_the_cores_together(void **state) {
    (void)state;
    scene_add(100, 1, 0, 0);
    for (int rank = 0; rank < 4; rank++) {
        scene_thread *t = scene_add(200 + 100 * rank, 1, 1, 0);
        t->parent = 100 + 100 * rank; // descendants at any depth
        t->cpu = rank;
    }
    scene_file("proc/200/environ", "OMP_NUM_THREADS=1|");
    expect("", "", "");
    assert_int_equal(activity.processes, 5);
}

static void threads_behind_one_lock_are_too_few(void **state) {
    (void)state;
    scene_add(100, 8, 0.125, 0.005);
    expect("too-few-threads", "only 1.0 threads were ready to run, of 8", "top -H -p 100");
}

static void too_many_threads_are_found_whether_they_spin_or_sleep(void **state) {
    (void)state;
    scene_add(100, 8, 0.5, 0.5);
    scene_file("proc/100/environ", "OMP_NUM_THREADS=8|");
    expect("oversubscribed", "4.0 were queueing. It was started with OMP_NUM_THREADS=8",
           "export OMP_NUM_THREADS=4");
    scene.thread_count = 0;
    scene_add(100, 8, 0.4, 0.1);
    expect("oversubscribed", "8 threads in 1 process are working on 4 CPUs", "=4");
    scene.thread_count = 0;
    scene_add(100, 8, 0.25, 0.75);
    scene_add(200, 4, 0.25, 0.75)->parent = 100;
    for (int cpu = 0; cpu < 4; cpu++)
        scene.cpus[cpu].others = 0.25;
    expect("oversubscribed contention", "took 1.0 of the 4 CPUs", "top");
    assert_non_null(strstr(findings.items[0].fix, "OMP_NUM_THREADS=2"));
}

static void a_rival_is_found_whether_the_threads_spin_or_sleep(void **state) {
    (void)state;
    scene_thread *pool = scene_add(100, 4, 1, 0);
    pool[0].running = pool[0].queued = 0.5;
    scene_add(900, 1, 0.1, 0)->name = "lesser";
    scene_add(800, 1, 0.4, 0.5)->name = "a) R 1 (\nb";
    scene_add(700, 1, 1, 0)->cpu = 6;
    expect("contention", ": \"a) R 1 (\nb\" (process 800, 40%), \"lesser\" (process 900, 10%).",
           "renice -n 19 -p $(ls /proc/800/task)");
    pool[1].running = pool[2].running = pool[3].running = 0.4;
    expect("contention", "took 0.5 of the 4 CPUs, and a thread queued for one 50%", "renice");
}

static void a_neighbour_on_a_spare_core_is_no_rival(void **state) {
    (void)state;
    scene_add(100, 1, 0.99, 0.01);
    scene_add(800, 1, 1, 0)->cpu = 3;
    expect("too-few-threads", "", "");
}

static void a_kernel_without_schedstat_is_enough(void **state) {
    (void)state;
    scene.lacks_schedstat = true;
    scene_add(100, 4, 0.5, 0.5);
    for (int cpu = 0; cpu < 4; cpu++)
        scene.cpus[cpu].others = 0.5;
    expect("contention", "outside this container", "top");
}

static void steal_is_not_contention(void **state) {
    (void)state;
    scene_add(100, 4, 0.7, 0);
    for (int cpu = 0; cpu < 4; cpu++)
        scene.cpus[cpu].stolen = 0.3;
    expect("steal", "withheld 30%", "vmstat");
}

static void waiting_for_a_disk_is_found(void **state) {
    (void)state;
    scene_thread *reader = scene_add(100, 1, 0.1, 0);
    scene.cpus[0].on_disk = 0.9;
    expect("too-few-threads", "or their input", ""); // somebody else's disk
    scene.disk_bytes = 8e6;
    expect("io-wait", "0.9 threads were waiting for a disk", "ls -l /proc/100/fd");
    scene.disk_bytes = scene.cpus[0].on_disk = 0;
    reader->state = 'D';
    expect("io-wait", "network file system", "/dev/shm");

    reader->faults = scene.swapped_in = 300;
    expect("io-wait", "", ""); // a mapped file, while another process swaps
    scene.swapped_kibibytes = 500000;
    expect("swapping", "512 MB of the process is in swap, and it stopped 300 times", "rss");
}

static void a_memory_limit_matters_when_it_is_near(void **state) {
    (void)state;
    scene_add(100, 4, 1, 0);
    scene_file("sys/fs/cgroup/job/memory.max", "4000000000\n");
    expect("memory-limit", "(/sys/fs/cgroup/job/memory.max) limits memory to 4.0 GB", "--memory");
    assert_true(cb_findings_healthy(&findings));
    scene_file("sys/fs/cgroup/job/memory.current", "3900000000\n");
    expect("memory-limit", "0.1 GB is available", "--memory");
    assert_false(cb_findings_healthy(&findings));
}

static void the_machines_shape_is_harmless(void **state) {
    (void)state;
    setenv("HWLOC_SYNTHETIC", "core:4 pu:2(indexes=0,4,1,5,2,6,3,7)", 1);
    scene_thread *pool = scene_add(100, 4, 1, 0);
    set_masks("0-7", 8);
    expect("smt", "8 CPUs are hardware threads of 4 cores", "OMP_NUM_THREADS=8");
    for (int i = 0; i < 4; i++)
        pool[i].mask = (const char *[]){"0", "1", "2", "3"}[i];
    expect("smt", "Idle siblings are normal", "none is needed");
    assert_true(activity.pinned);
    setenv("HWLOC_SYNTHETIC", "package:2 numa:1 core:2 pu:1", 1);
    expect("numa", "2 NUMA nodes", "numactl --interleave=all COMMAND");
    assert_true(cb_findings_healthy(&findings));

    machine.numa_nodes = machine.efficiency_cores = 1;
    machine.fast_list = (cb_cpu_list){"0-2"};
    findings = cb_diagnose(&machine, &(cb_program){0}, &activity);
    assert_string_equal(findings.items[0].id, "hybrid-cores");
    expect_last("3 performance and 1 efficiency", "OMP_NUM_THREADS=3 taskset -c 0-2");
    assert_true(cb_findings_healthy(&findings));
}

static void slow_kernels_are_found(void **state) {
    (void)state;
    scene_add(100, 4, 1, 0);
    scene_file("proc/100/environ", "ATEN_CPU_CAPABILITY=default|ONEDNN_MAX_CPU_ISA=AVX2|");
    expect("slow-kernels", "ATEN_CPU_CAPABILITY=default keeps", "unset ATEN_CPU_CAPABILITY  #");
    cb_check_kernels(&findings, CB_ISA_AMX, CB_ISA_AMX, NULL);
    assert_int_equal(findings.count, 1);
    cb_check_kernels(&findings, CB_ISA_AMX, CB_ISA_AVX2, NULL);
    expect_last("to avx2, but this processor has amx", "--isa auto");
    cb_check_kernels(&findings, CB_ISA_GENERIC, CB_ISA_GENERIC, NULL);
    expect_last("shows no AVX2", "-cpu host");
    cb_check_kernels(&findings, CB_ISA_AVX2, CB_ISA_AVX2, "bf16");
    expect_last("only emulate bf16", "--precision auto");
}

static void expect_gpus(const char *evidence, const char *fix) {
    findings.count = 0;
    cb_check_gpus(&findings, cb_gpus_examine(scene_root()), "of a reason", NULL);
    assert_string_equal(findings.items[0].id, "no-gpu");
    assert_true(cb_findings_healthy(&findings));
    expect_last(evidence, fix);
}

static void the_gpu_situation_is_told(void **state) {
    (void)state;
    scene_file("sys/bus/pci/devices/01.1/vendor", "0x10de\n");
    scene_file("sys/bus/pci/devices/01.1/class", "0x040300\n");
    scene_file("dev/nvidiactl", "\n");
    expect_gpus("No NVIDIA GPU was found, and no libcuda.so.1", "--device cpu");
    scene_file("sys/bus/pci/devices/01.0/vendor", "0x10de\n");
    scene_file("sys/bus/pci/devices/01.0/class", "0x030200\n");
    expect_gpus("1 NVIDIA GPU was found, without the driver's", "--gpus all");
    scene_file("dev/nvidia0", "\n");
    scene_file("dev/nvidia1", "\n");
    scene_file("etc/ld.so.cache", "||libc.so.6|/usr/lib/libcuda.so.1|");
    expect_gpus("2 NVIDIA GPUs were found, with the driver's", "--device cpu");
}

static void a_process_that_does_nothing_is_idle(void **state) {
    (void)state;
    scene_thread *sleeper = scene_add(100, 1, 0, 0);
    expect("idle", "next to nothing for 2.0 s", "-p 100");
    sleeper->state = 'T';
    expect("idle", "stopped", "kill -CONT 100");
    sleeper->state = 'S';
    sleeper->reaped = 1; // a shell, whose commands come and go
    expect("too-few-threads", "", "");
    assert_near(activity.watched.load, 1, 0.01);
}

static void ids_that_name_no_live_process_are_errors(void **state) {
    (void)state;
    scene_thread *first = scene_add(100, 1, 1, 0);
    scene_file("proc/101/status", "Tgid:\t100\n");
    begin(101);
    assert_int_equal(before.pid, 100);
    first->born = 77;
    assert_fails(end(), CB_BAD_INPUT, "process 100 has ended, and another has its id");
    first->state = 'Z';
    assert_fails(end(), CB_BAD_INPUT, "process 100 has ended.");
    cb_sample_free(&after);
    assert_fails(cb_sample_take(&after, scene_root(), 5, &err), CB_BAD_INPUT, "no process 5 in");
    assert_int_equal(cb_program_read(scene_root(), 100).unreadable, ENOENT);
}

static void garbled_files_are_survived(void **state) {
    (void)state;
    scene_add(100, 1, 1, 0)->parent = 100;
    scene_add(200, 1, 1, 0)->parent = 300;
    scene_add(300, 1, 1, 0)->parent = 200;
    begin(100);
    const char *const texts[] = {"",
                                 ")(",
                                 "1 (a)",
                                 "1 (a) ",
                                 "1 (a) R",
                                 "1 (a) R x -",
                                 "\ncpu",
                                 "\ncpu99999999 1\ncpu1 x",
                                 "99999999999999999999999 1",
                                 NULL};
    const char *const names[] = {"proc/stat",
                                 "proc/200/stat",
                                 "proc/100/task/100/stat",
                                 "proc/100/task/100/status",
                                 "proc/100/task/100/schedstat",
                                 "proc/100/environ",
                                 "proc/100/cgroup",
                                 NULL};
    for (const char *const *text = texts; *text; text++) {
        for (const char *const *name = names; *name; name++)
            scene_file(*name, "%s", *text);
        cb_sample_free(&after);
        cb_activity_free(&activity);
        assert_ok(cb_sample_take(&after, scene_root(), 100, &err));
        assert_ok(cb_activity_between(&activity, &before, &after, &err));
        diagnose();
        assert_int_equal(activity.processes, 1);
        assert_int_equal(machine.cpus_allowed, 4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_thread_on_each_core_is_healthy, scene_start),
        cmocka_unit_test_setup(a_narrow_mask_is_the_workers_not_the_wrappers, scene_start),
        cmocka_unit_test_setup(workers_that_inherit_one_cpu_are_found, scene_start),
        cmocka_unit_test_setup(a_quota_throttles_without_any_rival, scene_start),
        cmocka_unit_test_setup(a_variable_is_blamed_only_if_it_matches, scene_start),
        cmocka_unit_test_setup(a_process_is_judged_by_the_threads_that_it_asked_for, scene_start),
        cmocka_unit_test_setup(ranks_of_one_thread_fill_the_cores_together, scene_start),
        cmocka_unit_test_setup(threads_behind_one_lock_are_too_few, scene_start),
        cmocka_unit_test_setup(too_many_threads_are_found_whether_they_spin_or_sleep, scene_start),
        cmocka_unit_test_setup(a_rival_is_found_whether_the_threads_spin_or_sleep, scene_start),
        cmocka_unit_test_setup(a_neighbour_on_a_spare_core_is_no_rival, scene_start),
        cmocka_unit_test_setup(a_kernel_without_schedstat_is_enough, scene_start),
        cmocka_unit_test_setup(steal_is_not_contention, scene_start),
        cmocka_unit_test_setup(waiting_for_a_disk_is_found, scene_start),
        cmocka_unit_test_setup(a_memory_limit_matters_when_it_is_near, scene_start),
        cmocka_unit_test_setup(the_machines_shape_is_harmless, scene_start),
        cmocka_unit_test_setup(slow_kernels_are_found, scene_start),
        cmocka_unit_test_setup(the_gpu_situation_is_told, scene_start),
        cmocka_unit_test_setup(a_process_that_does_nothing_is_idle, scene_start),
        cmocka_unit_test_setup(ids_that_name_no_live_process_are_errors, scene_start),
        cmocka_unit_test_setup(garbled_files_are_survived, scene_start),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_machine_free(&machine);
    cb_activity_free(&activity);
    cb_sample_free(&after);
    cb_sample_free(&before);
    return failures;
}
