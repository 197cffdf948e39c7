#!/usr/bin/env bash
# Failed allocations and writes, and kills, in the commands but train and tune.
# shellcheck source=tests/commands/faults_lib.sh
. "$CB_SOURCE/tests/commands/faults_lib.sh"

test_audit() {
    write_colours >colours.csv
    at_each_site nothing gives_the_same_result audit colours.csv --model scratch:tiny --json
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

test_embed() {
    add_modules whole Pooling Normalize
    echo '{"include_prompt": false}' >whole/1_Pooling/config.json
    at_each_site nothing gives_the_same_result embed --model whole --prompt 'red ' --no-header --json
    ln -s run run.npy
    succeeds embed --model whole --data dev.csv --output wanted.npy
    mv wanted.npy wanted
    at_each_site put_old_file leaves_a_whole_file embed --model whole --data dev.csv --output run.npy --overwrite
}

test_rerank() {
    printf '%s\n' sentence1,sentence2,label red,hat,1 blue,cup,0 >pairs.csv
    succeeds train --model "$fixture/model" --train pairs.csv --max-steps 0 --output pairs
    at_each_site nothing gives_the_same_result rerank --model pairs --query red --data - --json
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
