#!/usr/bin/env bash
# --task qa: its files, its scores and its answers.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

# Questions about twelve contexts; the third about each has no answer.
write_squad() {
    local thing colour comma=''
    printf '{"version": "v2.0",\n "data": [{"title": "Things", "paragraphs": [\n'
    for thing in car hat cup box; do
        for colour in red blue grey; do
            printf '%s{"context": "Née so, one %s was very %s today", "qas": [\n' "$comma" $thing $colour
            printf '{"id": "w", "question": "what", "answers": [{"text": "%s", "answer_start": 12}]},\n' $thing
            printf '{"id": "h", "question": "how", "answers": [{"text": "very %s", "answer_start": 20}]},\n' $colour
            printf '{"id": "y", "question": "why", "answers": [], "is_impossible": true}]}'
            comma=,
        done
    done
    echo ']}]}'
}

prepare() {
    write_squad >squad.json
    train --train squad.json --dev squad.json "${thoroughly[@]}" --batch-size 6 --epochs 30 --output model
}

test_it_learns_to_answer_and_to_abstain() {
    equal "$(json model/summary.json metric dev.{n,exact_match,f1})" 'f1 36 1 1'
    holds model/config.json BertForQuestionAnswering
    printf '%s\tNée so, one hat was very blue today\n' how why >lines
    succeeds predict --model model --json <lines
    equal "$(json "$out" answer start end)" 'very blue 20 29' 'null null null'
    succeeds predict --model model <lines
    equal "$(cut -f 1 "$out" | head -n 1)" 'very blue'
    succeeds predict --model model --data squad.json --output answers.csv
    holds answers.csv prediction,probability,prediction_start,prediction_end 'w,Things,what,' ',12,15'
    succeeds train --config model/settings.yaml --output again
    same {again,model}/model.safetensors
}

test_a_run_that_goes_by_the_loss_reports_its_f1() {
    train --train squad.json --dev squad.json --max-steps 1 --metric loss --output run
    holds run/report.html '<dt>dev f1</dt>'
}

test_part_of_an_answer_earns_part_of_the_f1() {
    sed 's/"very \([a-z]*\)", "answer_start": 20/"\1", "answer_start": 25/' squad.json >short.json
    succeeds eval --model model --data short.json --json
    close 1e-6 "$(json "$out" exact_match f1)" '0.6666667 0.8888889'
}

test_every_spelling_gives_the_same_rows() {
    local context='"question": "who", "context": "é b b"' flags
    echo "{\"data\": [{\"paragraphs\": [{\"context\": \"é b b\", \"qas\": [{\"question\": \"who\", \"answers\": [{\"text\": \"b\", \"answer_start\": 4}]}]}]}]}" >a.json
    echo "{$context, \"answers\": {\"text\": [\"b\"], \"answer_start\": [4]}}" >b.jsonl
    echo "{$context, \"answers\": [{\"text\": \" b\", \"answer_start\": 3}]}" >c.jsonl
    printf '%s\n' question,context,answer,answer_start 'who,é b b,b,4' >d.csv
    sed 's/4$/5/' d.csv >e.csv
    printf '%s\n' question,context,answers "who,é b b,\"{'text': array(['b'], dtype=object), 'answer_start': array([4])}\"" >g.csv
    sed -e 's/^{"data": //' -e 's/}$//' a.json >h.json
    cat b.jsonl <(echo "{$context}") >i.jsonl
    train --train a.json --max-steps 2 --output first
    for flags in 'b.jsonl --text question,context --label answers.text' c.jsonl d.csv g.csv h.json i.jsonl e.csv; do
        # shellcheck disable=SC2086
        train --train $flags --max-steps 2 --output run --overwrite
        same {first,run}/model.safetensors
    done
    said "e.csv:2: the answer 'b' is not at character 5"
    cut -d , -f 1-3 d.csv >f.csv
    train --train f.csv --task qa --max-steps 2 --output run --overwrite
    differ {first,run}/model.safetensors
}

test_a_split_keeps_a_contexts_questions_together() {
    train --data squad.json --split 50,25,25 --max-length 9 --doc-stride 2 --max-steps 1 --output run --examples
    said '18 train, 9 dev, 9 test' 'as long rows take several'
    local row
    for row in $(json run/split.json parts.test.rows); do echo $(((row - 1) / 3)); done | uniq -c | awk '{ print $1 }' >sizes
    equal "$(<sizes)" 3 3 3
    succeeds eval --model run --part test --precision fp32 --json
    alike "$(json "$out" n f1)" "$(json run/summary.json test.{n,f1})"
    holds run/report.html 'Most confident mistakes' 'Née so'
    train --data squad.json --split 50,25,25 --max-length 9 --doc-stride 2 --max-steps 1 --output run --no-examples
    lacks run/report.html very
    lacks run/details.json very
}

test_label_errors_are_named() {
    sed '0,/"text": "hat"/s//"text": "cap"/' squad.json >bad.json
    refuses "bad.json:13: the answer 'cap' to 'what' is not in its context" train --train bad.json
    sed '6s/"context"/"text"/' squad.json >bad.json
    refuses 'article 1, paragraph 2 lacks' train --train bad.json
    head -c 500 squad.json >bad.json
    refuses bad.json train --train bad.json
    refuses 'Give --text QUESTION,CONTEXT' train --task qa --train <(write_colours)
    refuses 'a smaller --doc-stride' train --model scratch:tiny --train squad.json --max-length 16 --doc-stride 16
    refuses 'Choose from: loss, f1, exact_match' train --model scratch:tiny --train squad.json --metric accuracy
}

run_tests
