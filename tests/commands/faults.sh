#!/usr/bin/env bash
# An allocation or a write fails, at each site in turn. A site is a whole call stack. Under the
# sanitizers this also finds the leaks on those paths. A command that replaces a result is also killed
# after each change that it makes to the disk.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

corebert=$CB_BUILD/tests/bin/faulty-corebert
# The dev rows contradict the others, so that checkpoints have an earlier, better model to carry.
recipe=(train --model "$fixture/model" --train "$fixture/rows.csv" --dev dev.csv --test dev.csv
    --batch-size 5 --epochs 3 --lr 1e-2 --log-interval 2 --select best --overwrite --json)

prepare() {
    write_contrary_rows >dev.csv
    succeeds "${recipe[@]}" --output whole
    : >"$scratch/tried"
}

# at_each_site SET-UP CHECK ARGUMENT...: the command must fail with the true cause, or do without.
# CHECK then gets its status. Sites that an earlier test has tried are left out, and with
# $only those of other functions.
at_each_site() {
    local call calls status
    $1
    CB_FAULT_SITES=$scratch/sites succeeds "${@:3}" <dev.csv
    cp "$out" "$scratch/wanted"
    mapfile -t calls < <(grep -vFf "$scratch/tried" "$scratch/sites" | grep -E "_(${only:-.*})$" | cut -d ' ' -f 1)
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

# at_each_change SET-UP CHECK ARGUMENT...: CHECK gets the status of the killed command.
at_each_change() {
    local change status=137
    for ((change = 1; status != 0; change++)); do
        $1
        status=0
        CB_KILL=$change "$corebert" "${@:3}" <dev.csv >"$out" 2>"$err" || status=$?
        ((status == 0 || status == 137)) || fail "exit status $status" "$(<"$err")"
        echo "killed after change $change" >"$scratch/log"
        $2 $status
    done
    ((change > 2)) || fail "it was never killed"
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

# What is in a folder, without the files that hold times or paths.
contents() (
    cd "$1"
    find . | sort
    find . -type f ! -name '*.html' ! -name '*.jsonl' ! -name '*.yaml' ! -name messages.txt \
        ! -name summary.json ! -name details.json ! -name search.json -print0 | sort -z | xargs -0 cksum
)

# The folder has the old result untouched, or the new one, or for lack of $key does not load. The
# same command then finishes the work, and keeps what a checkpoint or a swap had saved.
is_old_or_new() {
    local news=
    if diff -rq -x '.corebert-*' run before >/dev/null; then
        (($1 != 0)) || fail "nothing was replaced"
        ! compgen -G 'run/.corebert-new/checkpoint/*/state.json' >/dev/null || news='Resuming|already finished'
    elif [[ -e run/$key ]]; then
        equal "$(contents run | grep -v '/\.corebert-')" "$new_contents"
    else
        compgen -G 'run/.corebert-*/.journal.json' >/dev/null || fail "$key is gone, and no swap is under way"
        [[ ! -e before/run.json ]] || news='already finished'
    fi
    (($1 == 0)) || succeeds "${replacing[@]}"
    (($1 == 0)) || [[ $(<"$err") =~ $news ]] || fail "work was lost" "$(<"$err")"
    equal "$(contents run)" "$new_contents"
}

# replaces_safely KEY ARGUMENT...: the command replaces the result in before/.
replaces_safely() {
    key=$1 replacing=("${@:2}" --overwrite --output run)
    succeeds "${@:2}" --output fresh
    echo mine | tee before/notes >fresh/notes
    new_contents=$(contents fresh)
    at_each_site restore is_old_or_new "${replacing[@]}"
    at_each_change restore is_old_or_new "${replacing[@]}"
}

# Enough to fail each file, folder and move once, where `train` has tried every step of writing them.
each_file='fflush|mkdir|rename'

test_replacing_another_run() {
    exits 75 "${recipe[@]}" --output before --stop-after 3 --seed 1 --keep-every 3
    replaces_safely config.json "${recipe[@]}" --epochs 2 --keep-every 4
}

test_replacing_a_search() {
    local search=(tune --model "$fixture/model" --train "$fixture/rows.csv" --dev dev.csv --max-steps 1)
    succeeds "${search[@]}" --trials 2 --seed 1 --output before
    only=$each_file replaces_safely config.json "${search[@]}" --trials 1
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

put_old_file() {
    echo old >run
}

# Only a kill just before the rename leaves the temporary name, which the next writer clears.
leaves_a_whole_file() {
    [[ $1 != 0 && $(<run) == old ]] || same run wanted
    (($1 == 137)) || absent .corebert-0.partial
}

# replaces_a_file ARGUMENT...
replaces_a_file() {
    succeeds "$@" --output wanted
    at_each_site put_old_file leaves_a_whole_file "$@" --output run --overwrite
    at_each_change put_old_file leaves_a_whole_file "$@" --output run --overwrite
}

test_report() {
    replaces_a_file report whole whole
}

test_eval() {
    at_each_site nothing gives_the_same_result eval --model whole --data dev.csv
}

test_predict() {
    replaces_a_file predict --model whole --data dev.csv --json
    at_each_site nothing gives_the_same_result predict --model whole --format csv
    at_each_site nothing gives_the_same_result predict --model whole --format jsonl --data -
}

test_export() {
    write_vocabulary >vocab.txt
    train --train dev.csv --tokenizer vocab.txt --max-steps 0 --output other
    succeeds export --model other --output before
    CB_NO_TMPFILE=1 replaces_safely config.json export --model whole
}

test_vocab() {
    write_stories 30 >stories.txt
    succeeds vocab --corpus stories.txt --size 25 --method bpe --output before
    replaces_safely tokenizer.model vocab --corpus stories.txt --size 30 --method bpe
}

test_preparing_and_pretraining() {
    write_stories 30 >stories.txt
    write_vocabulary >vocab.txt
    write_shape >shape.json
    local shards=(prepare --corpus stories.txt --tokenizer vocab.txt --objective nsp --max-length 16 --held-out 0.3)
    succeeds "${shards[@]}" --shard-tokens 300 --output before
    replaces_safely manifest.json "${shards[@]}"
    mv fresh shards
    rm -r before
    local pretraining=(pretrain --data shards --model shape.json --max-steps 1)
    at_each_site restore nothing "${pretraining[@]}" --dry-run
    succeeds "${pretraining[@]}" --seed 1 --output before
    only=$each_file replaces_safely config.json "${pretraining[@]}"
}

test_tokenize() {
    at_each_site nothing gives_the_same_result tokenize --model whole --json
}

test_doctor() {
    at_each_site nothing nothing doctor --quick --json
}

run_tests
