#!/usr/bin/env bash
# What earlier releases wrote still opens. A checkpoint's turn is in resume.sh.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

prepare() {
    cp -r "$fixture"/{model,rows.csv} "$fixtures"/{run-1,shards-1,search-1}/* .
    chmod -R u+w .
}

test_a_finished_run_of_format_1_opens() {
    succeeds train --model model --data more.csv --split 50,25,25 --epochs 30 --batch-size 3 --lr 3e-3 \
        --eval-interval 45 --output run --json
    said 'already finished'
    equal "$(json "$out" steps dev.n test.n)" '90 5 4'
    succeeds eval --model run --part test --data more.csv --precision fp32 --json
    close 1e-4 "$(json "$out" n accuracy loss)" '4 1 0.0123230333'
    succeeds predict --model run <<<'blue hat cup'
    equal "$(cut -f1 "$out")" cold
    succeeds report run
    holds run/report.html '0.0123' 'cold' 'warm' 'Confusion'
}

test_shards_of_format_1_open() {
    succeeds audit shards --json
    equal "$(json "$out" rows tokens dev_rows)" '9 126 3'
    write_shape >shape.json
    succeeds pretrain --data shards --model shape.json --epochs 1 --batch-size 3 --output pretrained --json
    equal "$(json "$out" steps tokens dev.n)" '3 126 3'
}

# Its trials have had one round of four, after which the first took over the second's weights.
test_a_stopped_search_of_format_1_resumes() {
    local flags=(tune --model model --train rows.csv --dev more.csv --space space.yaml --trials 2
        --search pbt --epochs 4 --batch-size 3 --precision fp32 --metric loss)
    succeeds "${flags[@]}" --output search
    said 'Resuming the search'
    succeeds "${flags[@]}" --output new
    equal "$(json search/summary.json status tokens)" 'finished 288'
    close 5e-4 "$(json search/summary.json best.{dev,test}.loss trials.{0,1}.config.lr)" \
        "$(json new/summary.json best.{dev,test}.loss trials.{0,1}.config.lr)"
}

run_tests
