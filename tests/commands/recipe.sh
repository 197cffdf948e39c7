#!/usr/bin/env bash
# The recipe's flags, and what a run does not depend on.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

prepare() {
    write_colours >colours.csv
}

# run NAME FLAG...: six steps, unless the flags say otherwise.
run() {
    train --train colours.csv --batch-size 12 --epochs 2 --log-interval 1 --output "$@"
}

test_weights_are_identical_for_any_thread_count() {
    local precision threads
    # Long rows, so that a batch is several micro-batches.
    sed -i '2,$s/^[^,]*/& & & & & & & & & & & &/' colours.csv
    for precision in fp32 bf16 int8; do
        for threads in 1 2 3; do
            run $precision$threads --batch-size 36 --warmup-steps 0 --precision $precision --threads $threads
            equal "$(json $precision$threads/summary.json threads precision)" "$threads $precision"
            same ${precision}1/model.safetensors $precision$threads/model.safetensors
        done
    done
    differ {fp32,bf16}1/model.safetensors
    differ {bf16,int8}1/model.safetensors
}

test_each_setting_changes_the_weights() {
    local flag
    run plain
    for flag in --seed=1 --no-shuffle --dropout=0 --optimizer=bertadam --weight-decay=0 --clip=0.01 \
        --beta1=0.5 --beta2=0.5 --epsilon=1e-3 --max-length=4; do
        run other --overwrite $flag
        differ {plain,other}/model.safetensors
    done
}

test_accumulation_is_one_larger_batch() {
    run whole
    run parts --batch-size 4 --accumulate 3
    same {whole,parts}/model.safetensors
}

test_evaluating_alters_nothing() {
    run plain
    run watched --dev colours.csv --eval-interval 4
    equal "$(logged watched dev step)" 4 6
    equal "$(logged watched lr loss grad_norm)" "$(logged plain lr loss grad_norm)"
}

test_schedules_give_these_rates() {
    run linear --lr 1e-3 --warmup-steps 2
    equal "$(logged linear lr lr | xargs)" '0 0.0005 0.001 0.00075 0.0005 0.00025'
    run cosine --lr 1e-3 --warmup-ratio 0.4 --lr-schedule cosine
    equal "$(logged cosine lr lr | xargs)" '0 0.000333333 0.000666667 0.001 0.00075 0.00025'
    run constant --lr 1e-3 --warmup-ratio 0 --lr-schedule constant
    equal "$(logged constant lr lr | uniq)" 0.001
    lacks "$err" 'the warm-up takes'
    run short --warmup-steps 6
    said 'warning: the warm-up takes the whole run'
}

test_the_last_batch_of_an_epoch_may_be_short() {
    run run --batch-size 16 --max-steps 4
    equal "$(logged run lr step tokens)" '1 80' '2 80' '3 20' '4 80'
    said 'step 3 of 4  epoch 1.00  loss '
}

test_the_log_gives_the_mean_loss_since_its_last_line() {
    run each
    run some --log-interval 4
    close 1e-5 "$(logged some lr step loss)" \
        "$(logged each lr loss | awk '{ sum[NR > 4] += $1 }
            END { printf "4 %.9f\n6 %.9f\n", sum[0] / 4, sum[1] / 2 }')"
}

changed_stages() {
    local name
    for name in embeddings.word_embeddings encoder.layer.{0,1}.output.dense pooler.dense; do
        name=bert.$name.weight
        [[ $(tensor_sum start "$name") == "$(tensor_sum "$1" "$name")" ]] && printf 0 || printf 1
    done
}

test_frozen_stages_stay() {
    run start --max-steps 0
    run none
    equal "$(changed_stages none)" 1111
    run embeddings --freeze 0
    equal "$(changed_stages embeddings)" 0111
    run layer --freeze 1
    equal "$(changed_stages layer)" 0011
    run all --freeze 2
    equal "$(changed_stages all)" 0001
}

# The dev set contradicts the training set, so learning makes its loss worse.
test_the_best_model_is_kept_and_tested() {
    local best
    sed -e s/red/BLUE/ -e s/grey/red/ -e s/blue/grey/ colours.csv >dev.csv
    run run "${thoroughly[@]}" --dev dev.csv --test dev.csv --metric loss --early-stop 5
    best=$(logged run dev dev.loss step | sort -g | sed -n '1s/.* //p')
    said 'Stopped early: 5 evaluations brought no better loss.'
    equal "$(json run/summary.json status stopped_early best_step steps)" "finished true $best $((best + 15))"
    alike "$(json run/summary.json test)" "$(json run/summary.json dev)"
    succeeds eval --model run --data dev.csv --precision fp32 --json
    alike "$(json "$out" .)" "$(json run/summary.json dev)"
}

# Every model has all of three classes among its best three.
test_the_loss_settles_a_tie_but_does_not_put_off_an_early_stop() {
    run run "${thoroughly[@]}" --dev colours.csv --metric hits_at_k --early-stop 6
    equal "$(json run/summary.json steps best_step dev.hits_at_k)" '21 21 1'
}

test_divergence_fails() {
    local epochs
    for epochs in 2 20; do
        exits 1 train --model scratch:tiny --train colours.csv --batch-size 12 --epochs $epochs \
            --lr 1e6 --weight-decay 1000 --warmup-steps 0 --output run$epochs
        said 'the update was skipped' 'error: training diverged' 'Lower --lr'
        absent run$epochs/summary.json
    done
}

run_tests
