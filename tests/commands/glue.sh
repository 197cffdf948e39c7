#!/usr/bin/env bash
# Every GLUE layout, on rows written for this test.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

# task FOLDER HEADER ROW LABEL...: writes a row for each label, in which | is a tab, A and B are
# the texts and L is the label. With their lone quotes, the texts have 4 and 3 tokens.
task() {
    local label row=${3/A/\"a b c}
    row=${row/B/d e\"}
    mkdir -p "glue/$1"
    {
        [[ -z $2 ]] || echo "$2"
        for label in "${@:4}"; do echo "${row/L/$label}"; done
    } | tr '|' '\t' | tee "glue/$1/dev.tsv" >"glue/$1/train.tsv"
}

prepare() {
    local mnli='index|promptID|pairID|genre|sentence1_binary_parse|sentence2_binary_parse|sentence1_parse|sentence2_parse|sentence1|sentence2'
    task CoLA '' 'xy01|L|*|A' 1 0 1
    task SST-2 'sentence|label' 'A |L' 1 0 1
    task MRPC $'\xef\xbb\xbfQuality|#1 ID|#2 ID|#1 String|#2 String' 'L|701|702|A|B' 1 0 1
    task STS-B 'index|genre|filename|year|old_index|source1|source2|sentence1|sentence2|score' \
        '0|news|wire|2012|0001|none|none|A|B|L' 5.000 0.000 2.000
    task QQP 'id|qid1|qid2|question1|question2|is_duplicate' '7|1|2|A|B|L' 1 0 1
    task QNLI 'index|question|sentence|label' '0|A|B|L' not_entailment entailment entailment
    task RTE 'index|sentence1|sentence2|label' '0|A|B|L' not_entailment entailment entailment
    task WNLI 'index|sentence1|sentence2|label' '0|A|B|L' 1 0 1

    task MNLI "$mnli|label1|label2|label3|label4|label5|gold_label" \
        '0|1|1n|letters|( p )|( q )|(S p)|(S q)|A|B|x|x|x|x|x|L' neutral entailment contradiction
    mv glue/MNLI/dev.tsv glue/MNLI/dev_matched.tsv
    head -n 3 glue/MNLI/dev_matched.tsv >glue/MNLI/dev_mismatched.tsv
    task MNLI "$mnli|label1|gold_label" '0|1|1n|fiction|( p )|( q )|(S p)|(S q)|A|B|x|L' \
        neutral entailment contradiction
    rm glue/MNLI/dev.tsv
}

# check TASK TOKENS-A-ROW METRIC LABELS TEXT-COLUMNS: an epoch, and the model's use afterwards.
check() {
    local dev
    train --task-name "$1" --data-dir glue --epochs 1 --output run
    equal "$(json run/summary.json train_rows tokens dev.n metric)" "3 $((3 * $2)) 3 $3"
    equal "$(json run/config.json label2id:keys)" "$4"
    equal "$(json run/config.json corebert.text_columns)" "$5"
    dev=(glue/"$1"*/dev*.tsv)
    succeeds eval --model run --data "${dev[0]}" --precision fp32 --json
    alike "$(json "$out" .)" "$(json run/summary.json dev)"
}

test_CoLA() {
    check CoLA 6 mcc '0 1' 4
    printf 'index\tsentence\n0\t"a b\n1\tc\n' >test.tsv
    succeeds predict --model run --data test.tsv
    equal "$(wc -l <"$out")" 2
}

test_SST() {
    check SST 6 accuracy '0 1' sentence
}

test_MRPC() {
    check MRPC 10 accuracy '0 1' '#1 String,#2 String'
}

test_STS_B_regresses_even_on_whole_numbers() {
    check STS-B 10 pearson value sentence1,sentence2
}

test_QQP_skips_its_broken_rows() {
    printf '8\t3\t4\tcut short\n' >>glue/QQP/train.tsv
    check QQP 10 accuracy '0 1' question1,question2
}

test_MNLI_scores_both_dev_sets() {
    check MNLI 10 accuracy 'contradiction entailment neutral' sentence1,sentence2
    equal "$(json run/summary.json dev_mismatched.n)" 2
}

test_QNLI() {
    check QNLI 10 accuracy 'entailment not_entailment' question,sentence
}

test_RTE() {
    check RTE 10 accuracy 'entailment not_entailment' sentence1,sentence2
}

test_WNLI() {
    check WNLI 10 accuracy '0 1' sentence1,sentence2
}

test_the_data_is_found_by_flag_then_variable_then_name() {
    refuses 'glue_data/SST-2/train.tsv: there is no such file' train --task-name SST
    GLUE_DIR=glue train --task-name sst-2 --dry-run
    GLUE_DIR=nowhere train --task-name sst2 --data-dir glue/SST-2 --dry-run
    mv glue glue_data
    train --task-name SST --dry-run
    refuses "'SSTT' is not a GLUE task" train --task-name SSTT
}

test_the_GluonNLP_command_runs_unchanged() {
    train --task-name SST --data-dir glue --max-steps 0 --output bert
    behead bert
    cache_model bert google-bert/bert-base-uncased
    GLUE_DIR=glue succeeds train --task_name SST --epochs 4 --batch_size 16 --accumulate 1 \
        --optimizer bertadam --lr 2e-5 --log_interval 500
    equal "$(json runs/SST-bert-base-uncased-*/run.json settings.{epochs,batch-size,optimizer,lr,epsilon})" \
        '4 16 bertadam 2e-05 1e-06'
    equal "$(json runs/*/summary.json status steps)" 'finished 4'
}

run_tests
