#!/usr/bin/env bash
# corebert embed. tests/oracle compares its numbers with sentence-transformers'.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

prepare() {
    cp -r "$fixture/model" model
    add_modules model Pooling Normalize
    printf '%s\n' id,text '7,red hat' '8,"blue, cup"' 9,=grey >rows.csv
    printf '%s\n' 'red hat' 'blue, cup' =grey >lines
    "$corebert" embed --model model --precision fp32 <lines >wanted
}

embed() {
    succeeds embed --model model --precision fp32 "$@"
}

squared_lengths() {
    awk '{ sum = 0; for (i = 1; i <= NF; i++) sum += $i * $i; print NF, sum }' "$out"
}

# with FILE JSON: one of the model's files.
with() {
    echo "$2" >"model/$1"
}

test_a_line_of_numbers_for_each_row() {
    embed --data rows.csv
    same "$out" wanted
    said 'columns    text text' '33 dimensions, normalized; mean pooling of up to 9 tokens'
    close 1e-6 "$(squared_lengths)" '33 1 33 1 33 1'
    embed --json <<<'red hat'
    close 1e-5 "$(json "$out" embedding.{0,32})" "$(head -n 1 wanted | cut -f 1,33)"
    empty "$err"
}

# The last layer's norm gives every token its bias, (3, 4, 0, ...).
test_the_vector_is_the_last_hidden_state() {
    local prefix
    prefix=$(grep -aoE '"[a-z.]*encoder.layer.0.output.LayerNorm.bias' model/model.safetensors | tr -d '"')
    set_tensor model "${prefix%bias}weight"
    set_tensor model "$prefix" 40400000 40800000
    embed <<<'red hat'
    close 1e-6 "$(cut -f 1-3 "$out")" '0.6 0.8 0'
    embed --no-normalize --dimensions 2 <<<'red hat'
    printed $'3\t4'
    embed --no-normalize --dimensions 2 --pooling mean_sqrt_len_tokens <<<'red hat'
    printed $'6\t8'
    embed --dimensions 1 <<<'red hat'
    printed 1
    with config_sentence_transformers.json '{"truncate_dim": 1}'
    embed <<<'red hat'
    close 1e-6 "$(<"$out")" 0.6
    embed --normalize <<<'red hat'
    printed 1
}

test_a_vector_does_not_depend_on_its_batch_or_the_threads() {
    local precision
    for precision in fp32 bf16 int8; do
        embed --precision $precision <<<'blue, cup'
        cp "$out" alone
        embed --precision $precision --threads 3 < <(for _ in {1..100}; do cat lines; done)
        equal "$(wc -l <"$out")" 300
        equal "$(awk 'NR % 3 == 2' "$out" | sort -u)" "$(<alone)"
    done
}

test_both_spellings_of_the_pooling() {
    embed --pooling cls --no-normalize <lines
    cp "$out" cls
    embed --pooling max --no-normalize <lines
    paste cls "$out" >both
    with 1_Pooling/config.json '{"pooling_mode_max_tokens": true, "pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}'
    embed --no-normalize <lines
    same "$out" both
    with 1_Pooling/config.json '{"pooling_mode": ["cls", "max"]}'
    sed -i 's/models.Pooling/sentence_transformer.modules.pooling.Pooling/' model/modules.json
    embed --no-normalize <lines
    same "$out" both
}

test_prompts() {
    embed --prompt 'red ' <<<hat
    equal "$(<"$out")" "$(head -n 1 wanted)"
    with config_sentence_transformers.json '{"prompts": {"query": "red ", "document": ""}}'
    embed --prompt-name query <<<hat
    equal "$(<"$out")" "$(head -n 1 wanted)"
    embed <lines
    said 'was trained with prompts, but gets none. Give --prompt-name one of: query.'
    embed --prompt-name document <lines
    same "$out" wanted
    empty "$err"
    refuses '--prompt-name other: the model has only query' embed --model model --prompt-name other
    refuses 'both give a prompt' embed --model model --prompt-name query --prompt x
    with config_sentence_transformers.json '{"prompts": {"query": "red "}, "default_prompt_name": "query"}'
    embed <<<hat
    equal "$(<"$out")" "$(head -n 1 wanted)"
    embed --prompt '' <lines
    same "$out" wanted
}

# Then only the closing token is left to pool.
test_a_prompt_can_be_left_out_of_the_pooling() {
    embed --pooling lasttoken <<<'red hat'
    cp "$out" last
    with 1_Pooling/config.json '{"include_prompt": false}'
    embed --prompt 'red hat' <<<''
    close 1e-5 "$(<"$out")" "$(<last)"
}

test_the_models_own_length_and_case() {
    with tokenizer_config.json '{"do_lower_case": false}'
    with sentence_bert_config.json '{"max_seq_length": 4, "do_lower_case": true}'
    embed <<<'RED Hat box'
    equal "$(<"$out")" "$(head -n 1 wanted)"
    said '1 of 1 row truncated to 4 tokens'
    embed --max-length 5 <<<'RED[SEP]box'
    empty "$err"
    cp "$out" lowered
    with sentence_bert_config.json '{}'
    embed <<<'red[SEP]box'
    same "$out" lowered
}

test_several_columns_are_joined_and_a_pair_is_refused() {
    printf '%s\n' sentence1,sentence2 red,hat >pairs.csv
    refuses 'its rows are pairs (sentence1,sentence2)' embed --model model --data pairs.csv
    embed --data pairs.csv --text sentence1,sentence2
    equal "$(<"$out")" "$(head -n 1 wanted)"
    refuses '--text is for a table' embed --model model --text 1
}

test_a_table_is_not_taken_for_lines() {
    local line
    for line in id,text '"id";"body"' 'id,some words' text '{"id": 1, "text": "red"}' '[{"text": "red"},' '['; do
        refuses 'Add --data - to read one' embed --model model <<<"$line"
    done
    embed --data - <rows.csv
    same "$out" wanted
    embed --no-header <rows.csv
    equal "$(wc -l <"$out")" 4
    for line in 'text, or not' 'red,hat,' review '[red]'; do embed <<<"$line"; done
}

test_rows_without_text_keep_their_places_and_are_counted() {
    embed --text title,body --data <(printf '%s\n' id,title,body '1,red hat,' 2,, '3,,red hat' 4,,)
    equal "$(sed -n '1p; 3p' "$out" | uniq)" "$(head -n 1 wanted)"
    equal "$(wc -l <"$out")" 4
    said 'there is no text in 2 rows, from line 3 on'
    embed < <(printf 'red\n\nhat\n')
    said 'standard input: there is no text in 1 row, from line 2 on'
}

test_rows_come_back_with_their_embeddings() {
    embed --data rows.csv --output out.csv
    equal "$(cut -d , -f 1-3,35- out.csv | head -n 1)" id,text,embedding_0,embedding_32
    equal "$(sed 1d out.csv)" "$(paste -d , <(sed "1d; s/=/'=/" rows.csv) <(tr '\t' , <wanted))"
    embed --data out.csv --output again.csv
    holds again.csv ,embedding_32,new_embedding_0,
    embed --data rows.csv --output out.jsonl
    equal "$(json out.jsonl id)" 7 8 9
    close 1e-5 "$(json out.jsonl embedding.1)" "$(cut -f 2 wanted)"
}

test_a_numpy_array() {
    embed --data rows.csv --output out.npy --json
    equal "$(head -c 10 out.npy | od -An -tx1)" ' 93 4e 55 4d 50 59 01 00 76 00'
    equal "$(head -c 128 out.npy | tail -c +11 | tr -d ' ')" "{'descr':'<f4','fortran_order':False,'shape':(3,33),}"
    close 1e-6 "$(od -An -v -tf4 -j 128 out.npy)" "$(<wanted)"
    cp out.npy before.npy
    refuses 'the input has no rows, so out.npy keeps what it held' embed --model model --output out.npy
    same out.npy before.npy
    embed --output out.npy --overwrite
    equal "$(wc -c <out.npy)" 128
    mkfifo pipe.npy
    refuses 'cannot go through a pipe' embed --model model --output pipe.npy
    refuses 'writes no such format' embed --model model --output out.parquet
    refuses 'writes no such format' embed --model model --output out.json
}

test_only_an_earlier_result_is_replaced() {
    local file
    embed --data rows.csv --output out.jsonl
    for file in out.{npy,csv}; do
        embed --data rows.csv --output "$file"
        embed --data rows.csv --output "$file"
        said 'in place of what it held'
    done
    sed -i 's/(  *3, 33)/(3, 33)/' out.npy
    sed -i '1s/^id/key/' out.csv
    for file in out.{npy,csv,jsonl}; do
        refuses 'add --overwrite' embed --model model --data rows.csv --output "$file"
    done
    refuses 'would replace its own input' embed --model model --data rows.csv --output rows.csv --overwrite
}

test_a_model_without_modules_takes_the_mean_and_says_so() {
    rm model/modules.json
    embed --normalize <lines
    same "$out" wanted
    said 'warning: model has no modules.json'
}

test_what_corebert_lacks_is_refused_by_name() {
    refuses 'have only 33' embed --model model --dimensions 34
    with 1_Pooling/config.json '{"pooling_mode": "median"}'
    refuses '"pooling_mode" is "median"' embed --model model
    add_modules model Pooling CNN
    refuses 'lists sentence_transformers.models.CNN in "2_CNN"' embed --model model
    add_modules model Pooling Dense
    with 2_Dense/config.json '{"activation_function": "own.Swish"}'
    refuses '"activation_function" is "own.Swish"' embed --model model
    with 2_Dense/config.json '{"in_features": 32}'
    refuses '"in_features" is 32, but this module gets 33' embed --model model
    with 2_Dense/config.json '{}'
    refuses 'lists 2_Dense, which has no model.safetensors' embed --model model
    with sentence_bert_config.json '{"query_length": 32}'
    refuses '"query_length" is 32' embed --model model
    with config_sentence_transformers.json '{"model_type": "SparseEncoder"}'
    refuses '"model_type" is "SparseEncoder"' embed --model model
}

test_a_cache_that_may_lack_the_modules_is_not_guessed_at() {
    cache_model "$fixture/model" owner/encoder
    refuses 'cannot tell whether this model has a modules.json' embed --model owner/encoder
}

run_tests
