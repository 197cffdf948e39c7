#!/usr/bin/env bash
# corebert rerank. tests/oracle compares its scores with sentence-transformers'.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

prepare() {
    local query colour
    echo sentence1,sentence2,label >pairs.csv
    for query in hat cup box; do
        for colour in red,2.5 grey,1.5 blue,0.5; do echo "$query,$colour"; done
    done >>pairs.csv
    train --train pairs.csv --task regress "${thoroughly[@]}" --output own
    succeeds export --model own --output model
    sed -i 's/"corebert"/"other"/' model/config.json
    printf '%s\n' blue red grey red >lines
    sed 's/^/hat\t/' lines | "$corebert" predict --model own --precision fp32 --json >predicted
}

rerank() {
    succeeds rerank --query hat --precision fp32 "$@"
}

test_the_best_come_first_and_equals_in_their_order() {
    rerank --model own <lines
    equal "$(cut -f 1,3 "$out")" $'1\tred' $'3\tred' $'2\tgrey' $'0\tblue'
    empty "$err"
    rerank --model own --json --data <(echo id,text && nl -w 1 -s , lines)
    equal "$(json "$out" index text)" '1 red' '3 red' '2 grey' '0 blue'
    close 1e-5 "$(json "$out" score)" "$(json predicted value | sort -rg)"
    rerank --model own </dev/null
    empty "$out"
}

test_top_k_is_the_start_of_the_whole_ranking() {
    for _ in {1..100}; do cat lines; done >many
    rerank --model own <many
    head -n 201 "$out" >wanted
    rerank --model own --top-k 201 <many
    same "$out" wanted
    rerank --model own --top-k 2 <many
    equal "$(cut -f 1 "$out")" 1 3
}

scores_are() {
    rerank --model model --json <lines
    close 1e-5 "$(json "$out" score)" "$(json predicted value | sort -rg | awk "{ printf \"%.9g\n\", $1 }")"
}

# shellcheck disable=SC2016 # awk's fields
test_the_models_own_activation() {
    scores_are '1 / (1 + exp(-$1))'
    sed -i '1s/{/{"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity",/' model/config.json
    scores_are '$1'
    sed -i '1s/{/{"sentence_transformers": {"activation_fn": "torch.nn.modules.activation.Tanh"},/' model/config.json
    scores_are '1 - 2 / (exp(2 * $1) + 1)'
    add_modules model
    echo '{"activation_fn": "torch.nn.modules.linear.Identity"}' >model/config_sentence_transformers.json
    scores_are '$1'
    echo '{"activation_fn": "torch.nn.Softplus"}' >model/config_sentence_transformers.json
    refuses '"activation_fn" is "torch.nn.Softplus"' rerank --model model --query hat
}

test_two_classes_give_the_positive_ones_probability() {
    sed 's/2\.5/yes/; s/[01]\.5/no/' pairs.csv >classes.csv
    train --train classes.csv "${thoroughly[@]}" --output classes
    succeeds predict --model classes --precision fp32 --json <<<$'hat\tred'
    cp "$out" wanted
    rerank --model classes --json --top-k 1 <lines
    equal "$(json "$out" text)" red
    close 1e-5 "$(json "$out" score)" "$(json wanted probabilities.yes)"
    said 'the probability of the class yes'
}

test_the_prompt_goes_before_the_query() {
    rerank --model own --query 'cup hat' <lines
    cp "$out" wanted
    rerank --model own --prompt 'cup ' <lines
    same "$out" wanted
}

test_a_text_stays_on_its_line() {
    printf 'id,text\n1,"red\n\033[2J"\n' >rows.csv
    rerank --model own --data rows.csv
    equal "$(cut -f 3 "$out")" 'red\n\x1b[2J'
}

test_other_models_are_refused() {
    refuses 'Give --query a text' rerank --model own
    cp -r own bare
    behead bare
    refuses 'it has no head that scores a pair' rerank --model bare --query hat
    constant_model three 'a b c'
    refuses 'neither one score nor two classes' rerank --model three --query hat
    constant_model single 'a b'
    refuses 'trained on single texts' rerank --model single --query hat
    sed -i 's/"corebert"/"other"/' single/config.json
    rerank --model single <lines
    said 'nothing shows that it was trained on pairs'
    add_modules model Dense
    refuses 'lists sentence_transformers.models.Dense' rerank --model model --query hat
}

run_tests
