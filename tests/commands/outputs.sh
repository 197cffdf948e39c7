#!/usr/bin/env bash
# What a command may replace, and when. faults*.sh do the same with failing writes and kills.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

training=(train --model model --train rows.csv --epochs 2 --batch-size 5 --precision fp32)
preparing=(prepare --corpus stories.txt --tokenizer vocab.txt --max-length 16)

prepare() {
    cp -r "$fixture"/{model,rows.csv} .
    chmod -R u+w .
    write_stories 30 >stories.txt
    write_vocabulary >vocab.txt
    succeeds "${training[@]}" --keep-every 2 --output run
    succeeds "${preparing[@]}" --output shards
    succeeds export --model run --output exported
    mkdir before
    cp -r run shards exported rows.csv before
}

# untouched NAME...
untouched() {
    local name
    for name in "$@"; do diff -r "$name" "before/$name"; done
}

# Folders

test_a_run_that_fails_leaves_the_old_one() {
    (
        ulimit -f 4
        exits 1 "${training[@]}" --seed 1 --output run --overwrite
    )
    said 'File too large'
    untouched run
    exits 2 "${training[@]}" --seed 1 --output run --overwrite --memory-limit 1M
    untouched run
    exits 1 "${training[@]}" --epochs 50 --lr 1e6 --weight-decay 1000 --output run --overwrite
    said diverged
    diff -r -x .corebert-new run before/run
}

test_the_disk_must_hold_both_runs() {
    local again=("$corebert" "${training[@]}" --seed 1 --output run --overwrite) needed
    unshare -Urm mount -t tmpfs none run 2>/dev/null || skip "no mount namespaces"
    succeeds "${again[@]:1}" --dry-run --json
    needed=$(json "$out" disk_mb | awk '{ printf "%d", $1 * 1e6 }')
    # shellcheck disable=SC2016
    local script='mount -t tmpfs -o size=2m none run && cp -r before/run . &&
        fallocate -l $(($(df -B1 --output=avail run | tail -n 1) - $1)) run/filler && shift &&
        { "$@"; echo "status $?"; diff -r -x filler run before/run; }'
    unshare -Urm bash -c "$script" - $((needed - 4096)) "${again[@]}" >"$out" 2>"$err"
    printed 'status 2'
    said 'run: the model and its checkpoints need up to '
    unshare -Urm bash -c "$script" - 1000000 "${again[@]}" >"$out" 2>"$err" || :
    holds "$out" 'status 0' 'run/model.safetensors and before/run/model.safetensors differ'
}

test_a_stopped_run_waits_beside_the_one_that_it_replaces() {
    local again=("${training[@]}" --seed 1 --output run --overwrite --json)
    exits 75 "${again[@]}" --stop-after 2
    said 'The run in run stays until this one has finished'
    equal "$(json "$out" output)" run/.corebert-new
    diff -r -x .corebert-new run before/run
    succeeds predict --model run/.corebert-new <<<'red hat'
    refuses 'run holds another run' "${training[@]}" --seed 1 --output run
    refuses 'run/.corebert-new is an input' "${again[@]}" --model run/.corebert-new
    succeeds "${training[@]}" --output run
    said 'already finished'

    succeeds "${again[@]}"
    equal "$(json "$out" output resumed_from) $(json run/summary.json output)" 'run 2 run'
    lacks run/report.html corebert-new
    succeeds "${training[@]}" --seed 1 --output whole
    same {run,whole}/model.safetensors
    equal "$(files_in run)" "$(files_in whole)"
}

test_a_third_run_starts_from_nothing_of_the_second() {
    exits 75 "${training[@]}" --seed 1 --output run --overwrite --stop-after 2 --keep-every 1
    succeeds "${training[@]}" --seed 2 --output run --overwrite --json
    equal "$(json "$out" resumed_from)" 0
    absent run/kept
}

test_no_input_goes_with_the_old_result() {
    local again=("${training[@]}" --seed 1 --output run --overwrite)
    refuses 'run/kept/step-2 is an input, and would be replaced' "${again[@]}" --model run/kept/step-2
    refuses 'is an input' "${again[@]}" --model run/kept/step-2 --dry-run
    refuses 'run is an input' "${again[@]}" --tokenizer run
    refuses 'run/vocab.txt is an input' "${again[@]}" --tokenizer run/vocab.txt
    refuses 'run/settings.yaml is an input' "${again[@]}" --config run/settings.yaml
    cp -rs "$PWD/exported" linked
    refuses 'is an input' export --model linked --output exported --overwrite
    refuses 'exported is an input' export --model run --tokenizer exported --output exported --overwrite
    refuses 'shards is an input' "${preparing[@]}" --tokenizer shards --output shards --overwrite
    refuses 'shards/vocab.txt is an input' "${preparing[@]}" --corpus shards/vocab.txt --output shards --overwrite
    untouched run exported shards
    cp rows.csv run
    succeeds "${again[@]}" --train run/rows.csv
    same {run,.}/rows.csv
}

test_another_commands_folder_is_refused() {
    refuses 'shards holds shards' export --model run --output shards --overwrite
    refuses "That is a run's folder" "${preparing[@]}" --output run --overwrite
    refuses ': this file is not from' "${preparing[@]}" --output exported --overwrite
    local folder
    for folder in run shards exported; do
        refuses 'for another tokenizer' vocab --corpus stories.txt --size 30 --output $folder --overwrite
    done
    for folder in shards exported; do
        refuses 'is not from a corebert run' "${training[@]}" --output $folder --overwrite
    done
    untouched run shards exported
}

test_someones_checkpoints_and_kept_models_are_refused() {
    local step
    for step in checkpoint/step-500 kept/step-2; do
        rm -rf theirs
        mkdir -p theirs/$step
        echo mine >theirs/$step/weights.safetensors
        refuses "theirs/$step: this folder is not from a corebert run" "${training[@]}" --output theirs --overwrite
        equal "$(find theirs -type f -exec cat {} +)" mine
    done
}

test_someones_file_that_would_change_the_tokenizer_is_refused() {
    mkdir theirs
    echo '{"hat": 3}' | tee {run,shards}/added_tokens.json >theirs/added_tokens.json
    local message='added_tokens.json: this file is not from'
    refuses "$message" "${training[@]}" --output theirs
    refuses "$message" "${training[@]}" --seed 1 --output run --overwrite
    refuses "$message" "${preparing[@]}" --output shards --overwrite
    refuses "$message" vocab --corpus stories.txt --size 30 --output theirs --overwrite
}

test_a_record_names_nothing_outside_its_folder() {
    sed -i 's|"files": \[|&"..", "../rows.csv", "*", "mine",|' run/run.json
    mkdir run/mine
    touch run/mine/file run/notes
    succeeds "${training[@]}" --seed 1 --output run --overwrite
    ls rows.csv run/mine/file run/notes
}

test_old_shards_outlive_a_truncated_corpus() {
    write_stories 20000 | gzip >whole.gz
    head -c 100000 whole.gz >cut.gz
    refuses cut.gz prepare "${preparing[@]:3}" --corpus cut.gz --output shards --overwrite
    untouched shards
}

test_shards_that_the_first_release_left_unfinished_are_replaced() {
    rm shards/manifest.json
    touch shards/train-00007.shard.partial
    echo '{"format_version": 1, "tokenizer_files": ["vocab.txt", "tokenizer.json", "tokenizer_config.json"]}' \
        >shards/incomplete.json
    succeeds "${preparing[@]}" --output shards
    untouched shards
}

test_an_old_export_outlives_a_full_disk() {
    (
        ulimit -f 4
        exits 1 export --model model --output exported --overwrite
    )
    untouched exported
}

test_nothing_of_an_old_model_changes_how_the_new_one_loads() {
    mkdir -p 'old[1]/1_Pooling'
    for name in {config,modules,added_tokens,special_tokens_map,1_Pooling/config}.json pytorch_model.bin notes; do
        echo old >"old[1]/$name"
    done
    succeeds export --model run --output 'old[1]' --overwrite
    rm 'old[1]/notes'
    diff -r 'old[1]' exported
}

test_a_replaced_models_files_keep_their_modes() {
    chmod 600 {run,exported}/model.safetensors
    succeeds "${training[@]}" --seed 1 --output run --overwrite
    succeeds export --model run --output exported --overwrite
    same {run,exported}/model.safetensors
    equal "$(stat -c %a {run,exported}/model.safetensors)" 600 600
}

# Files

test_a_file_is_replaced_if_it_is_ours_or_empty_or_when_asked() {
    local command
    for command in 'report run' 'predict --model run --data before/rows.csv'; do
        # shellcheck disable=SC2086
        set -- $command --output rows.csv
        refuses 'rows.csv already exists' "$@"
        untouched rows.csv
        succeeds "$@" --overwrite
        differ rows.csv before/rows.csv
        succeeds "$@"
        : >rows.csv
        succeeds "$@"
        cp before/rows.csv .
    done
}

test_an_input_file_is_never_replaced() {
    ln -s run/model.safetensors link
    local file
    for file in run/model.safetensors run/kept/step-2/config.json link; do
        refuses 'its own input' report run --output $file --overwrite
        refuses 'its own input' predict --model run --data rows.csv --output $file --overwrite
    done
    refuses 'its own input' predict --model run --data rows.csv --output ./rows.csv --overwrite
    # shellcheck disable=SC2094
    refuses 'its own input' predict --model run --output rows.csv --overwrite <rows.csv
    untouched run rows.csv
    succeeds predict --model run --data rows.csv --output run/predictions.csv
    succeeds predict --model run --data rows.csv --output run/predictions.csv
}

test_a_files_mode_and_links_stay() {
    mkdir deep
    ln -s ../target.txt deep/link
    succeeds predict --model run --output deep/link <<<'red hat'
    chmod 600 target.txt
    succeeds predict --model run --output deep/link <<<$'red hat\nblue cup'
    equal "$(stat -c %a target.txt) $(wc -l <target.txt) $(readlink deep/link)" '600 2 ../target.txt'
}

is_writing() {
    [[ $(ls -l "/proc/$pid/fd" 2>&1) == *"$PWD/results/"* ]]
}

# begin_predicting: into results/, from descriptor 3.
begin_predicting() {
    rm -rf results pipe
    mkdir results
    mkfifo pipe
    exec 3<>pipe
    # shellcheck disable=SC2016
    start bash -c 'exec env --default-signal=INT "$@" <pipe 3>&-' - \
        "$CB_BUILD/tests/bin/faulty-corebert" predict --model run --output results/labels.txt
    yes 'red hat' | head -n 2000 >&3 || :
    await is_writing
}

test_two_writers_of_one_file_each_write_a_whole_one() {
    for _ in with_unnamed_files without; do
        begin_predicting
        "$CB_BUILD/tests/bin/faulty-corebert" predict --model run --output results/labels.txt <<<'blue cup'
        equal "$(wc -l <results/labels.txt)" 1
        exec 3>&-
        ends_with 0
        equal "$(files_in results) $(wc -l <results/labels.txt)" 'labels.txt 2000'
        export CB_NO_TMPFILE=1
    done
}

test_a_signal_leaves_no_file() {
    for _ in with_unnamed_files without; do
        begin_predicting
        kill -INT "$pid"
        ends_with 130
        rmdir results
        export CB_NO_TMPFILE=1
    done
}

test_a_signal_ends_the_wait_for_more_input() {
    CB_NO_TMPFILE=1 begin_predicting
    sleep 1 # so that the rows are done
    kill -INT "$pid"
    ends_with 130
    rmdir results
}

test_the_next_writer_clears_what_a_kill_has_left() {
    CB_NO_TMPFILE=1 begin_predicting
    kill -KILL "$pid"
    ends_with 137
    equal "$(files_in results)" .corebert-0.partial
    succeeds predict --model run --output results/other.txt <<<'red hat'
    equal "$(files_in results)" other.txt
}

run_tests
