#!/usr/bin/env bash
# tokenize, on a vocabulary of a few entries.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

prepare() {
    mkdir model
    printf '%s\n' '[PAD]' '[UNK]' '[CLS]' '[SEP]' '[MASK]' un '##believ' '##able' '!' cafe '"' >model/vocab.txt
}

test_each_line_gets_its_framed_tokens() {
    succeeds tokenize --model model < <(printf 'Unbelievable!\n\nCaf\xc3\xa9\tx [MASK]')
    printed '[CLS] un ##believ ##able ! [SEP]' '[CLS] [SEP]' '[CLS] cafe [UNK] [MASK] [SEP]'
}

test_json_has_ids_and_tokens() {
    succeeds tokenize --tokenizer model/vocab.txt --json <<<$'"unable\n'
    printed '{"ids": [2, 10, 5, 7, 3], "tokens": ["[CLS]", "\"", "un", "##able", "[SEP]"]}' \
        '{"ids": [2, 3], "tokens": ["[CLS]", "[SEP]"]}'
}

test_another_encoding_must_be_named() {
    refuses 'standard input:1: the byte 0xE9 is not UTF-8' tokenize --model model <<<$'caf\xe9'
    succeeds tokenize --model model --encoding windows-1252 <<<$'caf\xe9'
    printed '[CLS] cafe [SEP]'
}

test_nothing_is_cut() {
    succeeds tokenize --model model < <(printf '!%.0s' {1..70000})
    equal "$(wc -w <"$out")" 70002
}

test_a_cased_model_keeps_case() {
    echo '{"do_lower_case": false}' >model/tokenizer_config.json
    succeeds tokenize --model model <<<'un Un'
    printed '[CLS] un [UNK] [SEP]'
}

test_a_run_keeps_the_tokenizer_that_it_was_given() {
    write_colours >colours.csv
    train --train colours.csv --tokenizer model/vocab.txt --max-steps 0 --output run
    said '60.0% unknown'
    succeeds tokenize --model run --json <<<Unable
    equal "$(json "$out" ids)" '[2,5,7,3]'
}

test_a_tokenizer_is_needed() {
    refuses 'Give --model or --tokenizer' tokenize
    refuses 'scratch:tiny has only random weights and no tokenizer' tokenize --model scratch:tiny
}

run_tests
