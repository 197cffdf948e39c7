#!/usr/bin/env bash
# Running a command again, and stopping one.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

first=(train --model scratch:tiny --train colours.csv --epochs 1 --output run)
endless=(train --model scratch:tiny --train colours.csv --epochs 1000000 --log-interval 1 --output long
    --max-minutes 1)

prepare() {
    write_colours >colours.csv
    succeeds "${first[@]}" --json
    cp "$out" first.json
    cp -r run copy
}

# begin FLAG...: returns once the endless run has made a step.
begin() {
    start "$corebert" "${endless[@]}" "$@" >long.out 2>long.err
    await test -s long/metrics.jsonl
}

# stop SIGNAL
stop() {
    kill "-$1" "$pid"
    ends_with $((128 + $(kill -l "$1")))
}

test_a_finished_run_prints_its_summary() {
    succeeds "${first[@]}" --json
    said 'This run has already finished.'
    same "$out" first.json
    succeeds "${first[@]}" --overwrite
    said '--overwrite replaces only another run'
    diff -r run copy
}

test_paths_spellings_and_the_machine_are_no_part_of_a_run() {
    tr , '\t' <colours.csv >moved.tsv
    mv run moved
    succeeds "${first[@]}" --train moved.tsv --output moved --threads 2 --log-interval 1 --lr 5e-4 --json
    said 'This run has already finished.'
    equal "$(json "$out" output)" moved
}

test_another_run_is_refused_with_the_difference() {
    refuses 'run holds another run: batch-size was 32 and is now 8; seed was 42 and is now 7. Choose another --output, or add --overwrite' \
        "${first[@]}" --seed 7 --batch-size 8
    refuses 'another run: dev was not set and is now given.' "${first[@]}" --dev colours.csv --select best
    refuses 'another run: lr was 0.0005 and is now 0.002.' "${first[@]}" --lr 2e-3 --dry-run
    sed -i '2s/warm/cold/' colours.csv
    refuses 'another run: train has other contents.' "${first[@]}"
    diff -r run copy
}

test_a_model_is_known_by_its_contents() {
    succeeds "${first[@]}" --model copy --output second
    succeeds "${first[@]}" --model run --output second
    said 'This run has already finished.'
    set_tensor run classifier.bias $one
    refuses 'another run: model has other contents.' "${first[@]}" --model run --output second
}

test_overwrite_removes_only_our_files() {
    echo mine >run/notes.txt
    succeeds "${first[@]}" --epochs 2 --overwrite --dry-run
    same {run,copy}/summary.json
    succeeds "${first[@]}" --epochs 2 --overwrite
    equal "$(logged run lr step)" 4
    equal "$(<run/notes.txt)" mine
}

test_other_files_are_never_replaced() {
    mkdir theirs
    echo mine >theirs/config.json
    refuses 'theirs/config.json: this file is not from a corebert run' "${first[@]}" --output theirs --overwrite
    equal "$(files_in theirs) $(<theirs/config.json)" 'config.json mine'
    refuses './run/ is the folder of --model' "${first[@]}" --model run --output ./run/ --overwrite
    refuses 'colours.csv is a file' "${first[@]}" --output colours.csv
}

test_a_newer_format_is_refused() {
    sed -i 's/"format_version": [0-9]*/"format_version": 99/' run/{run,config}.json
    refuses 'run/run.json: this is from a run of a newer corebert' "${first[@]}" --overwrite
    refuses 'run/config.json: written by a newer corebert' predict --model run
}

test_a_finished_run_gets_its_small_files_back() {
    rm run/{config.json,vocab.txt}
    succeeds "${first[@]}" --stop-after 1
    said 'This run has already finished.'
    diff -r run copy
}

test_a_run_without_its_summary_or_weights_starts_again() {
    local file
    for file in summary.json model.safetensors; do
        rm run/$file
        succeeds "${first[@]}"
        said 'This run is not complete, and starts again: it has no checkpoint.'
        equal "$(files_in run)" "$(files_in copy)"
        same {run,copy}/model.safetensors
        equal "$(logged run lr step)" 2
    done
}

test_the_default_folder_is_named_from_the_settings() {
    local name
    train --train colours.csv --epochs 1 --precision auto --json
    name=$(json "$out" output)
    [[ $name =~ ^runs/colours-scratch-tiny-[0-9a-f]{8}$ ]] || fail "$name"
    same {"$name",run}/model.safetensors
    train --train ./colours.csv --epochs 1 --precision auto
    said 'This run has already finished.'
    train --train colours.csv --epochs 1 --seed 1
    equal "$(files_in runs | wc -w)" 2
}

test_a_signal_keeps_the_model() {
    local signal steps
    for signal in INT TERM USR1; do
        rm -rf long
        begin --json
        stop $signal
        steps=$(logged long lr step | tail -n 1)
        holds long.err "warning: interrupted after step $steps of 2,000,000."
        equal "$(json long.out status steps best_step)" "interrupted $steps $steps"
        equal "$(json long/summary.json status)" interrupted
        equal "$(files_in long)" "checkpoint $(files_in run)"
        succeeds predict --model long <<<'a red hat'
    done
}

test_the_model_of_a_signal_is_that_of_its_last_whole_step() {
    begin --lr-schedule constant --warmup-steps 0 --dev colours.csv --eval-interval 1000000
    stop TERM
    succeeds "${first[@]}" --lr-schedule constant --warmup-steps 0 --output whole \
        --max-steps "$(json long/summary.json steps)"
    same {long,whole}/model.safetensors
}

test_a_lock_lasts_as_long_as_its_process() {
    begin
    refuses 'long: another corebert is working in this folder' "${first[@]}" --output long --overwrite
    stop KILL
    rm -rf long/{metrics.jsonl,checkpoint}
    begin
    stop TERM
    lacks long.err error
    equal "$(logged long lr step | sed -n 1p)" 1
}

test_other_data_leads_the_differences() {
    printf '%s\n' 'a red scarf,warm' 'a blue scarf,cold' >>colours.csv
    refuses 'another run: train has other contents; ' "${first[@]}"
    lacks "$err" .corebert-new
    exits 75 "${first[@]}" --overwrite --stop-after 1
    refuses 'half-finished run that is to replace it is in its .corebert-new' "${first[@]}"
}

run_tests
