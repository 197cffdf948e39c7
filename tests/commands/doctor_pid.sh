#!/usr/bin/env bash
# doctor --pid, on real processes. A busy machine adds findings of its own, so each test asks only
# for the cause that it has made, and against those that no neighbour can bring about.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

unset "${!MKL_@}" "${!OPENBLAS_@}" "${!BLIS_@}" "${!RAYON_@}" "${!TF_@}" OMP_NUM_THREADS
busy=$CB_BUILD/tests/bin/busy

"$corebert" doctor --quick --json >"$out"
read -r cores threads < <(json "$out" cores_allowed threads)
if ((cores < 2 || threads < 2)) || ! command -v taskset >/dev/null; then
    echo '1..0 # SKIP an idle core takes two usable ones, and taskset'
    exit 0
fi
mapfile -t cpus < <(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status | tr , '\n' |
    while IFS=- read -r first last; do seq "$first" "${last:-$first}"; done)
one_cpu=(taskset -c "${cpus[0]}")
two_cpus=(taskset -c "${cpus[0]},${cpus[1]}")

# spin COMMAND...: starts a command that ends in running $busy, whose own id becomes $spinner.
spin() {
    rm -f ready
    start "$@" >ready
    await test -s ready
    spinner=$(<ready)
    started+=("$spinner")
}

# start_training FLAG...: corebert's threads sleep when they lose their core.
start_training() {
    write_colours >colours.csv
    start "${two_cpus[@]}" "$corebert" train --model scratch:mini --train colours.csv --output run \
        --max-steps 5000 --eval-interval 5000 --batch-size 36 --log-interval 1 "$@"
    await test -s run/metrics.jsonl
}

examine() {
    succeeds doctor --pid "$pid" --seconds 0.5 --json
}

# found ID [WRONG-ID...]
found() {
    local id
    holds "$out" "\"id\": \"$1\""
    for id in "${@:2}"; do lacks "$out" "\"id\": \"$id\""; done
    equal "$(json "$out" healthy)" false
}

test_taskset_is_found_and_the_fix_undoes_it() {
    spin "${one_cpu[@]}" "$busy"
    examine
    found affinity-mask too-few-threads thread-env oversubscribed
    equal "$(json "$out" :keys)" 'pid name worker_pid seconds cpus_allowed cores_allowed cpu_quota processes threads working_threads pinned kernels environment_read cpus_used threads_queued cpus healthy findings'
    equal "$(json "$out" pid name cpus_allowed pinned findings.0.id)" "$pid busy 1 true affinity-mask"
    eval "$(json "$out" findings.0.fix)"
    examine
    (($(json "$out" cpus_allowed) > 1))
}

test_OMP_NUM_THREADS_is_found_behind_a_wrapper() {
    # shellcheck disable=SC2016
    spin bash -c 'OMP_NUM_THREADS=1 "$0"; :' "$busy"
    examine
    found thread-env too-few-threads oversubscribed
    equal "$(json "$out" name processes worker_pid)" "bash 2 $spinner"
    holds "$out" OMP_NUM_THREADS=1 '"unset OMP_NUM_THREADS '
}

test_a_single_thread_is_found() {
    spin "$busy" 1
    examine
    found too-few-threads thread-env oversubscribed
    equal "$(json "$out" threads working_threads)" '1 1'
}

test_too_many_threads_are_found() {
    spin "${two_cpus[@]}" "$busy" 5
    examine
    found oversubscribed too-few-threads thread-env
    equal "$(json "$out" working_threads)" 5
}

test_too_many_sleeping_threads_are_found() {
    start_training --threads 16
    examine
    found oversubscribed too-few-threads thread-env
}

test_a_rival_is_found() {
    spin "${two_cpus[@]}" "$busy" 2
    spin "${two_cpus[@]}" "$busy" 2
    examine
    found contention too-few-threads thread-env oversubscribed
}

test_a_rival_of_sleeping_threads_is_found() {
    start_training --threads 2
    local trainer=$pid
    spin "${two_cpus[@]}" "$busy" 2
    pid=$trainer examine
    found contention thread-env oversubscribed
}

test_the_report_has_bars_and_keeps_names_as_text() {
    local name=$'a\e[2J\n) $(b)'
    ln -s "$busy" "$name"
    spin env MKL_NUM_THREADS=$'1,\e[2J;date' "./$name" 1
    succeeds doctor --pid "$pid" --seconds 0.2
    # shellcheck disable=SC2016
    holds "$out" '"a\x1b[2J\n) $(b)"' 'MKL_NUM_THREADS=1,\x1b[2J;date, so'
    lacks "$out" $'\e'
    equal "$(grep '^  unset' "$out")" '  unset MKL_NUM_THREADS  # then start it again'
    equal "$(grep -cE '^ +[0-9]+[ x] \[[#+!.]{20}\] +[0-9]+%' "$out")" \
        "$(grep -c '^cpu[0-9]' /proc/stat | awk '{ print ($1 > 16 ? int(($1 + 1) / 2) : $1) }')"
}

test_doctor_is_not_counted_among_the_children() {
    local shell=$BASHPID
    pid=$shell examine
    equal "$(json "$out" processes)" 1
}

test_a_process_must_be_there_to_the_end() {
    refuses 'there is no process 2147483647 in /proc' doctor --pid 2147483647
    local sleeper delay status=2
    for ((delay = 1; status == 2 && delay < 60; delay *= 2)); do # it may take that long to start
        start sleep 600
        sleeper=$pid status=0
        start "$corebert" doctor --pid "$sleeper" --seconds 600 2>"$err"
        sleep $delay
        kill "$sleeper"
        wait "$pid" || status=$?
    done
    equal $status 1
    said "process $sleeper ended while it was watched"
}

test_a_run_stores_no_name_of_a_rival() {
    local trainer file
    ln -s "$busy" private-job
    spin "${two_cpus[@]}" ./private-job 4
    start_training --threads 2 2>"$err"
    trainer=$pid
    await grep -q 'contention: ' "$err"
    kill -TERM "$trainer"
    ends_with 143
    said "\"private-job\" (process $spinner"
    for file in run/{summary.json,details.json,report.html}; do
        holds "$file" 'Other programs'
        lacks "$file" private-job
        lacks "$file" "/proc/$spinner"
    done
}

run_tests
