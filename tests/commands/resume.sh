#!/usr/bin/env bash
# Checkpoints: stopping, being killed, crashing, and going on.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

data=(--model "$fixture/model" --train "$fixture/rows.csv" --dev dev.csv --test "$fixture/rows.csv" --select best)
# Five steps an epoch, the last one short. The dev rows contradict the others, so that the best
# model is an early one, which each checkpoint has to carry along.
recipe=(train "${data[@]}" --batch-size 2 --epochs 4 --lr 1e-2 --dropout 0.1 --log-interval 3 --json)
command=("${recipe[@]}" --output run)
endless=("${command[@]}" --epochs 1000000 --eval-interval 1000000 --max-minutes 1)

prepare() {
    write_contrary_rows >dev.csv
    succeeds "${recipe[@]}" --output whole
}

# A run's log without its timings.
history() {
    json "$1/metrics.jsonl" step epoch loss lr grad_norm tokens flops dev
}

ends_as() {
    local results=(status steps tokens best_step dev test)
    same {run,"$1"}/model.safetensors
    equal "$(history run)" "$(history "$1")"
    alike "$(json run/summary.json "${results[@]}")" "$(json "$1/summary.json" "${results[@]}")"
    equal "$(files_in run)" "$(files_in "$1")"
}

# The step of the newest whole checkpoint, or 0.
last_save() {
    local state
    for state in run/checkpoint/step-*/state.json; do
        [[ ! -f $state ]] || echo "${state//[^0-9]/}"
    done | sort -n | tail -n 1 | grep . || echo 0
}

test_stopping_after_each_step_changes_nothing() {
    local step
    (($(json whole/summary.json best_step) < 20)) || fail "the best model should be an early one"
    for step in {1..19}; do
        exits 75 "${command[@]}" --stop-after 1 --threads $((1 + step % 3))
        equal "$(json "$out" status steps resumed_from)" "interrupted $step $((step - 1))"
    done
    equal "$(files_in run/checkpoint)" 'step-18 step-19'
    succeeds "${command[@]}" --stop-after 1
    said 'Resuming from the checkpoint of step 19.'
    ends_as whole
}

test_the_last_weights_are_identical_too() {
    local variant flags
    for variant in '--precision bf16' '--precision fp32 --freeze 0' '--precision int8' '--precision int8 --freeze 1'; do
        read -ra flags <<<"$variant"
        flags=(train --model scratch:tiny --train "$fixture/rows.csv" --batch-size 2 "${flags[@]}")
        rm -rf run whole
        succeeds "${flags[@]}" --output whole
        exits 75 "${flags[@]}" --output run --stop-after 7 --threads 2
        succeeds "${flags[@]}" --output run
        ends_as whole
    done
}

test_a_checkpoint_moves_between_precisions() {
    local flags=(train --model scratch:tiny --train "$fixture/rows.csv" --batch-size 2 --output run)
    exits 75 "${flags[@]}" --precision fp32 --stop-after 3
    exits 75 "${flags[@]}" --precision int8 --stop-after 3
    said 'Resuming from the checkpoint of step 3.'
    succeeds "${flags[@]}" --precision bf16
    said 'Resuming from the checkpoint of step 6.'
    succeeds "${flags[@]}" --precision int8 --isa generic
    said 'it ran in bf16. To run it in int8 too'
}

test_each_evaluation_is_saved() {
    exits 75 "${command[@]}" --stop-after 7
    equal "$(files_in run/checkpoint)" 'step-5 step-7'
    equal "$(json run/checkpoint/step-5/state.json format_version state.reviews_due)" '2 0'
}

test_an_early_stop_keeps_its_count() {
    succeeds "${recipe[@]}" --output patient --eval-interval 2 --early-stop 3
    equal "$(json "$out" stopped_early)" true
    exits 75 "${command[@]}" --eval-interval 2 --early-stop 3 --stop-after $(($(json "$out" steps) - 1))
    succeeds "${command[@]}" --eval-interval 2 --early-stop 3
    ends_as patient
}

test_a_time_limit_lets_each_start_advance() {
    exits 75 "${command[@]}" --max-minutes 1e-6
    exits 75 "${command[@]}" --max-minutes 1e-6
    equal "$(json "$out" resumed_from steps)" '1 2'
}

has_saved_since() {
    (($(last_save) > $1))
}

# Each step saves, and saving takes most of the time, so most kills fall inside a save. Some wait for
# one to end, which a busy machine would not reach.
test_fifty_kills_lose_only_the_work_since_the_last_save() {
    local long=(--epochs 1000) saved delay round
    succeeds "${recipe[@]}" "${long[@]}" --eval-interval 400 --output alone
    RANDOM=2024
    for round in {1..50}; do
        saved=$(last_save)
        start "$corebert" "${command[@]}" "${long[@]}" --eval-interval 400 --save-interval 1 >"$out" 2>"$err"
        await grep -q '  output  ' "$err"
        ((round % 10)) || await has_saved_since "$saved"
        printf -v delay '0.%03d' $((RANDOM % 40))
        sleep "$delay"
        kill -KILL $pid
        ends_with 137 2>/dev/null
        ((saved == 0)) || said "Resuming from the checkpoint of step $(sed -E 's/([0-9])([0-9]{3})$/\1,\2/' <<<"$saved")."
        lacks "$err" damaged
        (($(last_save) >= saved)) || fail "the checkpoint of step $saved was lost"
        [[ ! -d run/checkpoint ]] || (($(files_in run/checkpoint | wc -w) <= 2)) || fail "$(files_in run/checkpoint)"
    done
    saved=$(last_save)
    ((saved > 0)) || fail "nothing was ever saved"
    succeeds "${command[@]}" "${long[@]}" --eval-interval 400
    equal "$(json "$out" resumed_from)" "$saved"
    ends_as alone
}

test_a_signal_saves_the_last_whole_step() {
    local signal steps
    for signal in TERM HUP; do
        start env --default-signal=HUP "$corebert" "${endless[@]}" >"$out" 2>"$err"
        await grep -q '^step' "$err"
        kill -$signal $pid
        ends_with $((128 + $(kill -l $signal)))
        equal "$(json "$out" resumed_from steps)" "${steps:-0} $(last_save)"
        steps=$(last_save)
    done
}

test_process_one_saves_too() {
    unshare -Urpf true 2>/dev/null || skip "no process namespaces"
    start unshare -Urpf --kill-child "$corebert" "${endless[@]}" >"$out" 2>"$err"
    await grep -q '^step' "$err"
    kill -TERM "$(xargs </proc/$pid/task/$pid/children)"
    ends_with 143
    equal "$(last_save)" "$(json "$out" steps)"
}

# The user has no name and no home, and everything but the run's folder is read-only, /tmp and
# /dev/shm included.
test_an_unnamed_user_needs_only_the_output_folder() {
    # shellcheck disable=SC2016
    local confine='mount --bind run run && for point in $(cut -d" " -f2 /proc/mounts); do
            [ "$point" = "$PWD/run" ] || [ "$point" = /proc ] ||
                mount -o remount,bind,ro "$point" 2>/dev/null || :
        done && cd "$PWD" && exec unshare -U --map-user=54321 --map-group=54321 env -i "$@"'
    local confined=(unshare -Urm sh -c "$confine" sh ASAN_OPTIONS="$ASAN_OPTIONS")
    mkdir run
    "${confined[@]}" /bin/sh -c '! (: >other) && ! (: >/dev/shm/other) && ! /usr/bin/id -un' \
        &>/dev/null || skip "no mount namespaces"
    start "${confined[@]}" "$corebert" "${command[@]}" --stop-after 7 >"$out" 2>"$err"
    ends_with 75
    start "${confined[@]}" "$corebert" "${command[@]}" >"$out" 2>"$err"
    ends_with 0
    ends_as whole
}

test_a_closed_pipe_loses_nothing() {
    "$corebert" "${command[@]}" 2>&1 | :
    ends_as whole
}

test_a_damaged_checkpoint_gives_way_to_the_one_before() {
    local file
    exits 75 "${command[@]}" --stop-after 12 --save-interval 5
    cp -a run stopped
    for file in state.json {weights,moment1,moment2,best}.safetensors; do
        rm -rf run
        cp -a stopped run
        printf 7 | dd of="run/checkpoint/step-12/$file" bs=1 seek=62 conv=notrunc status=none
        succeeds "${command[@]}"
        said "the checkpoint of step 12 is damaged: run/checkpoint/step-12/$file" \
            'Resuming from the checkpoint of step 10.'
        ends_as whole
    done
}

test_only_damaged_checkpoints_are_refused_and_kept() {
    exits 75 "${command[@]}" --stop-after 12 --save-interval 5
    truncate -s 100 run/checkpoint/*/moment1.safetensors
    refuses 'run/checkpoint: no checkpoint is whole.' "${command[@]}"
    equal "$(files_in run/checkpoint)" 'step-10 step-12'
    sed -i 's/"format_version": [0-9]*/"format_version": 99/' run/checkpoint/step-12/state.json
    refuses 'state.json: written by a newer corebert' "${command[@]}"
}

test_a_lost_model_comes_back_from_the_checkpoint() {
    exits 75 "${command[@]}" --stop-after 17
    rm run/{model.safetensors,config.json,vocab.txt}
    succeeds "${command[@]}"
    ends_as whole
}

test_a_model_that_is_moved_away_does_not_stop_the_saving() {
    start "$corebert" "${endless[@]}" --eval-interval 5 --save-interval 5 >"$out" 2>"$err"
    await grep -q '^step 99 ' "$err"
    kill -STOP $pid
    mv run/model.safetensors deployed
    kill -CONT $pid
    await grep -q '^step 150 ' "$err"
    kill -TERM $pid
    ends_with 143
    exits 75 "${endless[@]}" --eval-interval 5 --stop-after 1
    succeeds predict --model run <<<'red hat'
}

test_a_damaged_summary_is_no_obstacle() {
    exits 75 "${command[@]}" --stop-after 3
    truncate -s 10 run/summary.json
    succeeds "${command[@]}"
    ends_as whole
}

test_closed_streams_leave_the_log_alone() {
    "$corebert" "${command[@]}" <&- >&- 2>&-
    ends_as whole
}

test_a_reader_that_has_stalled_does_not_hold_up_the_save() {
    local size=0
    mkfifo messages
    exec 9<>messages
    start "$corebert" "${endless[@]}" --log-interval 1 >"$out" 2>messages
    await test -s run/metrics.jsonl
    while (($(wc -c <run/metrics.jsonl) > size)); do
        size=$(wc -c <run/metrics.jsonl)
        sleep 0.3
    done
    kill -TERM $pid
    ends_with 143
    equal "$(last_save)" "$(json "$out" steps)"
}

test_a_failed_write_keeps_the_last_checkpoint() {
    exits 75 "${command[@]}" --stop-after 2
    (
        ulimit -f 20
        exits 1 "${command[@]}" --save-interval 1
    )
    said 'step-3/weights.safetensors: cannot write it: File too large.' 'The checkpoint step-2 is kept'
    equal "$(files_in run/checkpoint)" step-2
    succeeds "${command[@]}"
    ends_as whole
}

test_too_small_a_disk_is_refused() {
    mkdir run
    unshare -Urm mount -t tmpfs none run 2>/dev/null || skip "no mount namespaces"
    start unshare -Urm sh -c 'mount -t tmpfs -o size=100k none run && exec "$@"' sh \
        "$corebert" "${command[@]}" >"$out" 2>"$err"
    ends_with 2
    said 'run: the model and its checkpoints need up to ' 'of disk, but only '
}

test_overwrite_removes_another_runs_checkpoints() {
    exits 75 "${command[@]}" --seed 1 --stop-after 12
    echo mine >run/checkpoint/notes.txt
    succeeds "${command[@]}" --overwrite
    equal "$(json "$out" resumed_from) $(files_in run/checkpoint)" '0 notes.txt'
    same {run,whole}/model.safetensors
}

test_weights_that_overflow_never_reach_a_checkpoint() {
    exits 1 "${command[@]}" --lr 1e6 --weight-decay 1000 --save-interval 1
    said 'diverged'
    succeeds predict --model whole <<<'red hat'
    cp "run/checkpoint/step-$(last_save)/weights.safetensors" whole/model.safetensors
    "$corebert" predict --model whole <<<'red hat' >"$out" 2>"$err" || said 'output is not finite'
}

test_a_crash_says_what_was_running_and_how_to_go_on() {
    local signal
    ulimit -c "$(ulimit -Hc)"
    for signal in SEGV ILL; do
        start "$corebert" "${endless[@]}" --save-interval 2 --threads 2 >"$out" 2>"$err"
        await grep -q '^step' "$err"
        kill -$signal $pid
        ends_with $((128 + $(kill -l $signal))) 2>/dev/null
        said "(SIG$signal)." '  step       ' '  operation  ' 'Backtrace' 'corebert(' \
            'Run the same command again to resume from the checkpoint of step ' 'COREBERT_CORE_DUMP=1'
        equal "$(grep -c '^  kernels  .*x[0-9]' "$err")" 2
        equal "$(files_in .)" 'dev.csv run whole'
    done
}

# The losses are those of the release that started it. Other kernels round differently.
test_a_checkpoint_of_format_1_resumes() {
    local flags=(train --model "$fixture/model" --train "$fixture/rows.csv" --dev dev.csv
        --batch-size 2 --epochs 4 --lr 1e-3 --dropout 0.1 --log-interval 3 --precision fp32)
    cp -r "$fixture/run" old
    chmod -R u+w old
    succeeds "${flags[@]}" --output old
    equal "$(json old/summary.json status resumed_from steps best_step)" 'finished 13 20 5'
    close 5e-4 "$(logged old lr step loss)" \
        '3 0.689234296 6 0.699841867 9 0.633366545 12 0.671688934 15 0.628621876 18 0.6307079 20 0.697988659'
}

# Format 1 did not copy a model's special_tokens_map.json, so its run.json does not list one.
test_a_resumed_run_lists_each_file_before_it_writes_it() {
    local flags=(train --train "$fixture/rows.csv" --dev dev.csv --batch-size 2 --epochs 4 --lr 1e-3
        --dropout 0.1 --log-interval 3 --precision fp32 --output old)
    cp -r "$fixture/run" old && cp -r "$fixture/model" mapped && chmod -R u+w old mapped
    echo '{"unk_token": "[UNK]"}' >mapped/special_tokens_map.json
    echo mine | tee old/notes >old/special_tokens_map.json
    refuses 'special_tokens_map.json: this file is not from' "${flags[@]}" --model mapped
    holds old/special_tokens_map.json mine

    rm old/special_tokens_map.json
    succeeds "${flags[@]}" --model mapped
    equal "$(json old/summary.json status resumed_from)" 'finished 13'
    same {mapped,old}/special_tokens_map.json
    succeeds "${flags[@]}" --model "$fixture/model" --seed 1 --overwrite
    absent old/special_tokens_map.json
    holds old/notes mine
}

run_tests
