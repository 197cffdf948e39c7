#!/usr/bin/env bash
# A run's folder holds nothing of the rows, unless the last command had --examples.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

# Every row has a word that starts with zq, which the vocabulary lacks.
prepare() {
    write_vocabulary >vocab.txt
    seq 60 | awk '
        BEGIN { print "text,label" >"classes.csv"; print "text,price" >"numbers.csv"; print "text,label" >"sets.csv" }
        {
            words = "w" $1 % 7 " zq" $1 % 55 "x"
            print words "," ($1 % 3 ? "warm" : "cold") >"classes.csv"
            print words "," ($1 % 2 ? 117000 : 917000) + 7 * $1 ".5" >"numbers.csv"
            print words ",[" ($1 % 3 ? "warm" : "cold") "]" >"sets.csv"
            print "w1 O\nzq" $1 "x " ($1 % 3 ? "B-PER" : "B-LOC") "\n" >"tags.conll"
            printf "{\"question\": \"zq%dq w2\", \"context\": \"w3 zq%da w4 zq%dc\", \"answers\": {\"text\": [\"zq%da\"], \"answer_start\": [3]}}\n",
                $1, $1, $1, $1 >"answers.jsonl"
        }'
}

tiny=(--model scratch:tiny --tokenizer vocab.txt --precision fp32)

# quoting FOLDER FILE...: just these files hold any of those words, a price or keys.
quoting() {
    local found
    found=$(cd "$1" && grep -rlaE 'zq[0-9]+[xqac]\>|\<[19]17,?[0-4][0-9]{2}(\.5\>|<)|"trained"' . | sort | xargs) || :
    equal "files: $found" "files: ${*:2}"
}

test_no_task_leaves_rows_unless_asked() {
    local file
    for file in classes.csv numbers.csv sets.csv tags.conll answers.jsonl; do
        local flags=(train "${tiny[@]}" --data "$file" --max-steps 2 --output "run-$file")
        succeeds "${flags[@]}"
        quoting "run-$file"
        holds "run-$file/report.html" '<th>row</th><th>line</th>'
        cp "run-$file/report.html" plain.html
        succeeds "${flags[@]}" --examples
        quoting "run-$file" ./report.html
        cp "run-$file/report.html" quoted.html
        succeeds "${flags[@]}"
        same plain.html "run-$file/report.html"
        (cd / && succeeds report "$OLDPWD/run-$file" --examples)
        same quoted.html "run-$file/report.html"
        succeeds report "run-$file"
        quoting "run-$file"
    done
    grep -qE '<td class="text">zq[0-9]+a</td>' quoted.html
}

test_a_mistake_has_its_row_and_its_line() {
    printf '%s\n' text,label '"w1' 'w1",warm' w2, 'zq1x,'{cold,warm} >dev.csv
    succeeds train "${tiny[@]}" --train classes.csv --dev dev.csv --max-steps 0 --output run
    succeeds report run --examples
    grep -qE '<td>(3</td><td>5|4</td><td>6)</td><td class="text" dir="auto">zq1x</td>' run/report.html
}

test_the_last_command_decides() {
    local flags=(train "${tiny[@]}" --data classes.csv --max-steps 6 --eval-interval 1 --keep-every 2 --output run)
    exits 75 "${flags[@]}" --stop-after 2 --examples
    quoting run ./report.html
    exits 75 "${flags[@]}" --stop-after 2
    quoting run
    succeeds "${flags[@]}" --examples
    quoting run ./report.html
    succeeds train --config run/settings.yaml --output again
    quoting again
    succeeds "${flags[@]}" --examples --no-examples
    quoting run
    echo 'examples: true' >yes.yaml
    succeeds "${flags[@]}" --config yes.yaml
    quoting run ./report.html
    echo 'no-examples: true' >no.yaml
    succeeds "${flags[@]}" --config no.yaml
    quoting run
}

test_a_search_and_its_trials() {
    local flags=(tune "${tiny[@]}" --data classes.csv --trials 2 --max-steps 2 --output run)
    succeeds "${flags[@]}" --examples
    quoting run ./report.html
    holds run/report.html unknown-tokens
    succeeds "${flags[@]}"
    quoting run
    succeeds report run --examples
    quoting run ./report.html
    succeeds report run/trials/1 --examples
    succeeds report run
    quoting run
}

test_pretraining() {
    write_stories 12 | sed 's/^w/zq1x w/' >text.txt
    write_shape >shape.json
    succeeds prepare --corpus text.txt --tokenizer vocab.txt --max-length 32 --output shards
    succeeds pretrain --data shards --model shape.json --max-steps 2 --output run
    quoting run
}

test_examples_need_the_same_rows() {
    succeeds train "${tiny[@]}" --data classes.csv --max-steps 2 --output run
    mv classes.csv moved.csv
    refuses 'Give --data that file where it is now' report run --examples
    sed 's/zq/qz/' moved.csv >classes.csv
    refuses "its texts are not those that the run's test part had" report run --examples
    refuses 'and --examples' report run --data moved.csv
    succeeds report run --examples --data moved.csv
    quoting run ./report.html
    succeeds train "${tiny[@]}" --data <(cat moved.csv) --max-steps 2 --output piped
    refuses 'came from standard input or a pipe' report piped --examples
}

test_no_checksum_confirms_one_row() {
    local word
    for word in w1 w2; do
        printf '%s\n' text,label "$word,warm" >dev.csv
        succeeds train "${tiny[@]}" --train classes.csv --dev dev.csv --max-steps 0 --output $word
    done
    same {w1,w2}/split.json
    succeeds train "${tiny[@]}" --train <(head -50 classes.csv) --dev dev.csv --max-steps 0 --output fewer
    json w2/run.json settings.dev.hash >first
    json fewer/run.json settings.dev.hash >second
    differ first second
    succeeds eval --model w2 --part dev
}

# As a release wrote it, with one mistake.
test_a_folder_of_version_1_is_cleared() {
    cp -r "$fixtures"/run-1/* "$fixtures"/search-1/* "$fixture"/{model,rows.csv} .
    chmod -R u+w .
    sed -i 's/"mistakes": \[\]/"mistakes": [{"line": 5, "label": "warm", "predicted": "cold", "confidence": 0.9, "text": "zq1x"}]/' \
        run/details.json search/trials/*/details.json
    succeeds report run --output plain.html
    lacks plain.html zq1x
    succeeds report run --examples
    quoting run ./details.json ./report.html ./split.json
    succeeds report run
    quoting run
    succeeds report run --examples --data more.csv
    holds run/report.html "<td>5</td><td class=\"text\" dir=\"auto\">$(sed -n '5s/,.*//p' more.csv)<"
    succeeds eval --model run --part test --data more.csv

    succeeds report search/trials/0 --examples
    succeeds tune --model model --train rows.csv --dev more.csv --space space.yaml --trials 2 --search pbt \
        --epochs 4 --batch-size 3 --precision fp32 --metric loss --output search
    said 'Resuming the search'
    quoting search
}

run_tests
