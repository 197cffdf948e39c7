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
    equal "$(json search/summary.json status tokens)" 'finished 288'
    close 5e-4 "$(json search/summary.json best.{dev,test}.loss trials.{0,1}.config.lr)" \
        '0.687361 0.718333 0.00118 0.00148' # as the release that started it ends
}

# The commands name no folder, and no epochs, length or metric, whose defaults have changed since.
test_unfinished_runs_keep_the_defaults_of_format_1() {
    cp -r "$fixtures"/defaults-1/* . && chmod -R u+w .
    local prices=(train --model model --train prices.csv --dev prices.csv --batch-size 2 --lr 1e-2 --precision fp32 --json)
    succeeds "${prices[@]}"
    said 'was started by an earlier corebert' 'Resuming from the checkpoint of step 4'
    equal "$(json "$out" output steps best_step metric)" 'runs/prices-model-a0227a96 9 3 pearson'
    close 1e-5 "$(logged runs/prices-model-a0227a96 lr loss grad_norm)" '7.24082767e11 934402.446'
    close 1e-5 "$(json "$out" dev.{rmse,mae})" '850930.6 645000'

    # Its vocabulary has the words that stand only once, and it read one column.
    train --train <(cat pairs.csv) --output runs/pairs-scratch-tiny-aaa3a478 --json
    equal "$(json "$out" steps tokens)" '3 72'
    close 1e-4 "$(json "$out" train.loss)" 0.686166242

    succeeds tune --model model --train rows.csv --dev more.csv --trials 2 --precision fp32 --json
    said 'Resuming the search'
    equal "$(json "$out" output tokens trials.0.config.{lr,epochs})" 'runs/rows-model-4f6b9c71 216 4.54e-05 3'
    equal "$(files_in runs)" "$(files_in "$fixtures/defaults-1/runs")"
}

test_a_finished_run_keeps_them_until_it_is_replaced() {
    cp -r "$fixtures"/defaults-1/* . && chmod -R u+w .
    local flags=(train --model model --train prices.csv --dev prices.csv --batch-size 2 --lr 1e-2 --json)
    mv runs/prices-* old
    succeeds "${flags[@]}" --output old
    succeeds "${flags[@]}" --output old
    said 'already finished'
    succeeds train --config old/settings.yaml --output again --dry-run --json
    equal "$(json "$out" steps metric)" '9 pearson'
    succeeds "${flags[@]}" --output old --overwrite
    equal "$(json "$out" steps metric)" '201 rmse'
}

test_other_data_or_flags_get_todays_defaults() {
    cp -r "$fixtures"/defaults-1/* . && chmod -R u+w .
    local flags=(train --model model --train prices.csv --dev prices.csv --batch-size 2 --lr 1e-2 --dry-run --json)
    succeeds "${flags[@]}" --seed 1
    equal "$(json "$out" steps)" 201
    sed -i s/89000/88000/ prices.csv
    succeeds "${flags[@]}"
    equal "$(json "$out" steps)" 201
    exits 2 "${flags[@]}" --output runs/prices-model-a0227a96
    said 'holds another run: train has other contents'
}

test_old_settings_repeat_their_recipe_on_standardised_targets() {
    cp -r "$fixtures"/defaults-1/* .
    succeeds train --config runs/prices-*/settings.yaml --train prices.csv --dev prices.csv --model model --output new --json
    equal "$(json "$out" steps best_step lr)" '9 9 0.01'
    equal "$(json new/run.json settings.targets)" standardised
}

test_a_finished_run_of_format_2_opens() {
    rm -r run && cp -r "$fixtures/run-2/run" . && chmod -R u+w run
    succeeds train --model model --data more.csv --split 50,25,25 --lr 3e-3 --output run
    said 'already finished'
    succeeds eval --model run --part test --data more.csv --precision fp32 --json
    close 1e-4 "$(json "$out" n accuracy loss)" '4 1 0.00115667835'
    succeeds report run --examples --data more.csv
    holds run/report.html 'cold' 'warm' 'Confusion'
}

# Whoever changes a default, and does not raise CB_DEFAULTS_VERSION, fails here.
test_a_checkpoint_of_format_2_resumes() {
    cp -r "$fixtures"/{checkpoint-2/runs,defaults-1/prices.csv} . && chmod -R u+w runs
    succeeds train --model model --train prices.csv --dev prices.csv --lr 3e-3 --precision fp32 --json
    equal "$(json "$out" output resumed_from steps)" 'runs/prices-model-e79d4511 30 200'
    close 1e-3 "$(json "$out" dev.r2)" 0.999890859
}

# As if the default had been 7 epochs when the run began.
test_a_run_of_format_2_lists_the_defaults_that_it_keeps() {
    local flags=(train --model model --train rows.csv --json)
    exits 75 "${flags[@]}" --epochs 7 --stop-after 2
    sed -i -z -E 's/"version": [0-9]+,(\s*"settings": \{)/"version": 1,\1"epochs": "7",/' runs/*/run.json
    succeeds "${flags[@]}"
    equal "$(json "$out" resumed_from steps)" '2 7'
}

run_tests
