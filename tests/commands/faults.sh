#!/usr/bin/env bash
# An allocation or a write fails, at each site in turn. A site is a whole call stack. Under the
# sanitizers this also finds the leaks on those paths.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

corebert=$CB_BUILD/tests/bin/faulty-corebert
# The dev rows contradict the others, so that checkpoints have an earlier, better model to carry.
recipe=(train --model "$fixture/model" --train "$fixture/rows.csv" --dev dev.csv --test dev.csv
    --batch-size 5 --epochs 3 --lr 1e-2 --log-interval 2 --overwrite --json)

prepare() {
    write_contrary_rows >dev.csv
    succeeds "${recipe[@]}" --output whole
    : >"$scratch/tried"
}

# at_each_site SET-UP CHECK ARGUMENT...: the command must fail with the true cause, or do without.
# CHECK then gets its status. Sites that an earlier test has tried are left out.
at_each_site() {
    local call calls status
    $1
    CB_FAULT_SITES=$scratch/sites succeeds "${@:3}" <dev.csv
    cp "$out" "$scratch/wanted"
    mapfile -t calls < <(grep -vFf "$scratch/tried" "$scratch/sites" | cut -d ' ' -f 1)
    cut -d ' ' -f 2 "$scratch/sites" >>"$scratch/tried"
    ((${#calls[@]} >= 10)) || fail "only ${#calls[@]} sites were found"
    for call in "${calls[@]}"; do
        $1
        status=0
        CB_FAULT=$call "$corebert" "${@:3}" <dev.csv >"$out" 2>"$err" || status=$?
        [[ $status == 0 || ($status == 1 && $(<"$err") =~ error:.*(memory|No\ space\ left)) ]] ||
            fail "exit status $status when call $call fails" "$(<"$err")"
        echo "call $call failed" >"$scratch/log"
        $2 $status
    done
}

nothing() {
    :
}

gives_the_same_result() {
    (($1 != 0)) || same "$out" "$scratch/wanted"
}

# Either way, the same command ends as a run that was left alone.
ends_whole() {
    (($1 == 0)) || succeeds "${recipe[@]}" --output run
    same {run,whole}/model.safetensors
    equal "$(json run/metrics.jsonl step loss dev)" "${history:=$(json whole/metrics.jsonl step loss dev)}"
}

keeps_its_checkpoint() {
    ends_whole "$1"
    (($(json run/summary.json resumed_from) >= 3)) || fail "the checkpoint of step 3 was lost"
}

restore() {
    rm -rf run
    [[ ! -d before ]] || cp -r before run
}

test_resuming() {
    exits 75 "${recipe[@]}" --output before --stop-after 3
    at_each_site restore keeps_its_checkpoint "${recipe[@]}" --output run
}

test_replacing_another_run() {
    exits 75 "${recipe[@]}" --output before --stop-after 3 --seed 1
    at_each_site restore ends_whole "${recipe[@]}" --output run
}

test_planning_a_model_from_scratch() {
    at_each_site nothing nothing train --model scratch:tiny --train "$fixture/rows.csv" --dry-run --json
}

test_a_split_with_settings_from_a_file() {
    write_colours | sed -e 's/,warm/,"warm,Bright"/' -e '5s/,".*/,bright/' -e '8s/,".*/,warm/' -e 1d |
        sed -E 's/"//g;s/([^,]*),(.*)/{"text": "\1", "label": "\2"}/' | gzip >rows.gz
    echo '{input_features: [{name: text, type: text}], output_features: [{name: label, type: set,
        preprocessing: {tokenizer: comma}}]}' >ludwig.yaml
    at_each_site restore nothing train --model "$fixture/model" --data rows.gz --config ludwig.yaml \
        --class-weights balanced --max-steps 1 --output run
}

test_audit() {
    write_colours >colours.csv
    at_each_site nothing gives_the_same_result audit colours.csv --model scratch:tiny --json
}

leaves_a_whole_file_or_none() {
    (($1 != 0)) || same run wanted
    [[ ! -e run ]] || same run wanted
    absent run.partial
}

test_report() {
    succeeds report whole whole --output wanted
    at_each_site restore leaves_a_whole_file_or_none report whole whole --output run
}

test_eval() {
    at_each_site nothing gives_the_same_result eval --model whole --data dev.csv
}

test_predict() {
    succeeds predict --model whole --data dev.csv --json --output wanted
    at_each_site restore leaves_a_whole_file_or_none predict --model whole --data dev.csv --json --output run
    at_each_site nothing gives_the_same_result predict --model whole --format csv
    at_each_site nothing gives_the_same_result predict --model whole --format jsonl --data -
}

loads_only_if_whole() {
    [[ $1 != 0 && ! -e run/config.json ]] || same {run,whole}/model.safetensors
}

test_export() {
    at_each_site restore loads_only_if_whole export --model whole --output run
}

make_shards() {
    write_stories 30 >stories.txt
    write_vocabulary >vocab.txt
    shards=(prepare --corpus stories.txt --tokenizer vocab.txt --objective nsp --max-length 16 --held-out 0.3)
    succeeds "${shards[@]}" --output wanted
}

ends_with_whole_shards() {
    (($1 == 0)) || succeeds "${shards[@]}" --output run
    diff -r run wanted
}

test_preparing_and_pretraining() {
    make_shards
    at_each_site restore ends_with_whole_shards "${shards[@]}" --output run
    write_shape >shape.json
    at_each_site restore nothing pretrain --data wanted --model shape.json --max-steps 1 --dry-run
}

test_tokenize() {
    at_each_site nothing gives_the_same_result tokenize --model whole --json
}

test_doctor() {
    at_each_site nothing nothing doctor --quick --json
}

run_tests
