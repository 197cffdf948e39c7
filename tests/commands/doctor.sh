#!/usr/bin/env bash
# doctor, on described machines.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

unset OMP_NUM_THREADS
export HWLOC_SYNTHETIC='core:4 pu:1'

prepare() {
    mkdir -p root/proc/self root/sys/fs/cgroup/job
    printf '%s\n' 'MemTotal: 16000000 kB' 'MemAvailable: 8000000 kB' >root/proc/meminfo
    echo '0::/job' >root/proc/self/cgroup
    echo '30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw' >root/proc/self/mountinfo
}

# examine FLAG...: sets $found to the plan and the first two findings.
examine() {
    succeeds doctor --sysroot root --json "$@"
    found=$(json "$out" cpus_allowed cpu_quota threads pinned findings.{0,1}.id)
}

# Every machine has no-gpu, and one without AVX2 has slow-kernels. They come last.
found() {
    found=${found/no-gpu/absent}
    equal "${found/slow-kernels/absent}" "$1"
}

test_this_machine_is_described() {
    unset HWLOC_SYNTHETIC
    succeeds doctor --json --threads 1
    equal "$(json "$out" cpus_allowed threads device)" "$(nproc) 1 cpu"
    equal "$(json "$out" :keys)" 'processor cpus_allowed cores_allowed numa_nodes cpu_quota memory_available_bytes gpus libcuda threads pinned threads_reason device kernels precision speed model healthy findings gpu device_name machine'
    equal "$(json "$out" speed:keys)" 'gflops one_thread_gflops scaling memory_gbytes'
    succeeds doctor --json --quick
    equal "$(json "$out" speed model)" 'null null'
}

test_binding_and_BLIS_variables_leave_the_plan_alone() {
    unset HWLOC_SYNTHETIC
    local setting wanted cpus
    succeeds doctor --json --quick --threads 2
    wanted=$(json "$out" cpus_allowed cores_allowed threads pinned)
    cpus=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
    for setting in OMP_PROC_BIND={true,master} OMP_PLACES=threads GOMP_CPU_AFFINITY="$cpus" \
        OMP_DYNAMIC=true BLIS_{NUM_THREADS,JC_NT}=1; do
        env "$setting" "$corebert" doctor --json --quick --threads 2 >"$out"
        equal "$(json "$out" cpus_allowed cores_allowed threads pinned)" "$wanted"
    done
}

test_a_gpu_is_reported_and_does_no_harm() {
    mkdir root/dev
    touch root/dev/nvidia0
    succeeds doctor --sysroot root
    holds "$out" 'GPUs       1 from NVIDIA; libcuda.so.1 is absent' 'no-gpu: 1 NVIDIA GPU was found'
    grep -q -e 'is healthy' -e 'shows no AVX2' "$out"
}

# BERT-base with a head for two classes has 109,483,778 weights, and AdamW needs 16 bytes for each.
test_a_model_is_planned() {
    examine --model scratch:base --precision fp32
    equal "$(json "$out" model.{weights,batch_size,max_length,tokens_per_second})" '109483778 32 128 null'
    local megabytes
    megabytes=$(json "$out" model.memory_mb)
    ((${megabytes%.*} > 1752 && ${megabytes%.*} < 2 * 1752))
    examine --model scratch:base --memory-limit 1G
    found '4 null 4 true memory-limit absent'
    holds "$out" 'but --memory-limit is 1'
    refuses 'scratch:huge: no such size' doctor --quick --model scratch:huge
}

test_a_models_speed_is_estimated() {
    unset HWLOC_SYNTHETIC
    write_colours >colours.csv
    train --train colours.csv --max-steps 0 --output model
    succeeds doctor --quick --threads 1 --model model
    grep -qE '^  training   [1-9][0-9,]* tokens/s$' "$out"
    grep -qE '^  predicting [1-9][0-9,]* tokens/s$' "$out"
}

test_an_unreadable_environment_is_admitted() {
    mkdir root/proc/7
    echo '7 (train) S 1' >root/proc/7/stat
    succeeds doctor --sysroot root --pid 7 --seconds 0.2 --json
    said 'warning: root/proc/7/environ: No such file or directory, so' sudo
    equal "$(json "$out" environment_read findings.0.id)" 'false idle'
}

test_flags_of_different_reports_are_refused() {
    refuses 'Give one of them' doctor --pid 1 --model scratch:tiny
    refuses 'Give --pid too' doctor --seconds 1
}

test_a_free_machine_gets_a_pinned_thread_on_each_core() {
    examine
    found '4 null 4 true absent absent'
    equal "$(json "$out" memory_available_bytes)" 8192000000
}

test_the_report_is_for_people() {
    HWLOC_SYNTHETIC='package:2 l3:1(size=33554432) l2:2(size=1310720) l1d:1(size=49152) core:1 pu:2' \
        succeeds doctor --sysroot root
    holds "$out" 'topology   4 cores, 8 hardware threads' 'caches     L1 48 KiB, L2 1.25 MiB, L3 32 MiB' \
        'allowed    CPUs 0-7: 4 cores in 2 packages and 1 NUMA node' 'quota      none' \
        'memory     8.2 GB available of 16 GB' 'threads    4, pinned (one per core)' 'smt: '
}

test_a_quota_caps_the_threads() {
    echo '150000 100000' >root/sys/fs/cgroup/cpu.max
    examine
    found '4 1.5 2 false cpu-quota absent'
    equal "$(json "$out" healthy findings.0:keys)" 'false id message fix harmless'
}

test_an_affinity_mask_is_found() {
    printf 'Cpus_allowed_list:\t1,3\n' >root/proc/self/status
    examine
    found '2 null 2 true affinity-mask absent'
}

test_thread_counts_that_waste_cores_are_found() {
    OMP_NUM_THREADS=1 examine
    found '4 null 1 false thread-env absent'
    examine --threads 2
    found '4 null 2 false too-few-threads absent'
    examine --threads 5
    found '4 null 5 false oversubscribed absent'
}

test_slow_kernels_are_found() {
    examine --isa generic
    equal "$(json "$out" findings.0.id precision)" 'slow-kernels fp32'
    [[ $(json "$out" kernels) == generic* ]]
}

test_a_missing_sysroot_is_refused() {
    refuses 'nowhere: no such folder' doctor --sysroot nowhere
}

run_tests
