#!/usr/bin/env bash
# export: a model without its run.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

model_files='config.json model.safetensors tokenizer.json tokenizer_config.json vocab.txt'

prepare() {
    write_colours >colours.csv
    train --train colours.csv --epochs 1 --output run
}

test_an_export_predicts_as_its_run_does() {
    local file
    succeeds export --model run --output deploy/model --json
    printed '{"output": "deploy/model"}'
    equal "$(files_in deploy/model)" "$model_files"
    for file in $model_files; do same {run,deploy/model}/"$file"; done
    succeeds predict --model run --data colours.csv --json
    cp "$out" expected
    rm -r run
    succeeds predict --model deploy/model --data colours.csv --json
    same "$out" expected
}

test_a_hub_model_is_exported_for_offline_use() {
    behead run
    cache_model run owner/name
    succeeds export --model owner/name --output offline
    rm -r "$HF_HOME"
    equal "$(files_in offline)" "$model_files"
    succeeds train --model offline --train colours.csv --dry-run
}

test_a_model_is_replaced_only_when_asked() {
    mkdir there
    echo old | tee there/notes.txt >there/config.json
    refuses 'there/config.json already exists' export --model run --output there
    equal "$(files_in there)" 'config.json notes.txt'
    succeeds export --model run --output there --overwrite
    same {run,there}/config.json
    equal "$(<there/notes.txt)" old
}

test_bad_places_are_refused() {
    cp -r run other
    refuses "run/ is the model's own folder" export --model run --output run/ --overwrite
    refuses "That is a run's folder" export --model run --output other --overwrite
    refuses 'colours.csv is a file' export --model run --output colours.csv
    refuses 'Give --output a folder' export --model run
    diff -r run other
}

test_a_name_that_promises_onnx_gets_a_warning() {
    succeeds export --model run --output model.onnx
    said 'warning: model.onnx is a Hugging Face folder, not an ONNX file'
}

run_tests
