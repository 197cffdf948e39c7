#!/usr/bin/env bash
# report.html.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

# Two dev rows have the same text, which is markup, so one of them is a mistake.
prepare() {
    write_colours | sed 's/dull$/<i>dull/' >colours.csv
    printf '%s\n' text,label 'a red sun,warm' 'a blue sky,cold' 'a grey day,<i>dull' \
        '"red red <script>alert(""&"")</script>",'{cold,warm} >dev.csv
    train --train colours.csv --dev dev.csv "${thoroughly[@]}" --output 'a<b>' --examples
}

test_a_run_writes_one_page_with_everything() {
    holds 'a<b>/report.html' 'Learning curves' '<polyline' 'Confusion matrix on dev' 'Per-class scores on dev' \
        'Most confident mistakes' 'tokens a second' 'useful utilisation' Findings '>batch-size<' 'majority baseline' \
        'of warm predicted as warm</title>'
    grep -oE '(src|href)=|url\(|https?:|@import' 'a<b>/report.html' >"$out" || :
    empty "$out"
}

test_users_text_stays_text() {
    holds 'a<b>/report.html' '&lt;script&gt;alert(&quot;&amp;&quot;)' '&lt;i&gt;dull' '<h1>a&lt;b&gt;</h1>'
    lacks 'a<b>/report.html' '<script'
    lacks 'a<b>/report.html' '<i>dull'
}

test_the_page_stays_small() {
    local long
    long=$(head -c 100000 /dev/zero | tr '\0' '&')
    { echo text,label && seq 1200 | awk -v long="$long" '{ print "hat " $1 ($1 % 100 ? "" : long) ",c" $1 % 400 ($1 % 400 ? "" : substr(long, 1, 200)) }'; } >many.csv
    train --train many.csv --dev many.csv --task classify --max-length 8 --max-steps 0 --output run --examples
    holds run/report.html 'These are 150 of 400'
    (($(wc -c <run/report.html) < 100000)) || fail "$(wc -c run/report.html)"
}

test_scores_have_their_units_errors_and_cut_rows() {
    { echo text,label && seq 60 | awk '{ print "hat" ($1 % 20 ? "" : " hat hat hat") "," $1 % 2 * 6e-5 }'; } >small.csv
    train --train small.csv --dev small.csv --task regress --metric rmse --max-length 4 --lr 1e-9 --max-steps 1 --output run
    local rmse error
    read -r rmse error < <(json run/summary.json dev.{rmse,standard_error})
    close 0.1 "$rmse" 3e-5
    rmse=$(printf %.8f "$rmse")
    holds "$out" "The rmse on dev is $rmse, with a standard error of " truncated
    equal "$(grep -cE '^(train|dev) +60 +3 ' "$out")" 2
    holds run/report.html "<dt>dev rmse</dt><dd>$rmse</dd>" {train,dev}'</td><td>60</td><td>3</td>'
    close 1e-3 "$(sed -n 's/.*>standard error \([^<]*\)<.*/\1/p' run/report.html)" "$error"
}

test_the_command_writes_the_same_page() {
    mv 'a<b>/report.html' first.html
    succeeds report 'a<b>' --examples
    printed 'a<b>/report.html'
    same first.html 'a<b>/report.html'
}

test_a_run_that_is_going_on() {
    rm 'a<b>/summary.json'
    printf '{"step": 61, "lo' >>'a<b>/metrics.jsonl'
    succeeds report 'a<b>' --output now.html
    holds now.html running '<dd>60</dd>' 'Of the latest evaluation' 'Confusion matrix'
}

test_runs_are_compared_by_what_differs() {
    succeeds train --config 'a<b>/settings.yaml' --lr 1e-4 --output slow
    succeeds report 'a<b>' slow
    equal "$(sed -n '/Settings that differ/,/<\/table>/s/<[^>]*>/ /gp' report.html | xargs)" \
        'Settings that differ a&lt;b&gt; slow lr 0.001 0.0001'
    succeeds report 'a<b>' slow
    echo mine >report.html
    refuses 'report.html already exists' report 'a<b>' slow
    refuses "is no run's folder" report .
}

test_only_our_own_page_is_replaced_unasked() {
    cp colours.csv mine.csv
    refuses 'add --overwrite' report 'a<b>' --output mine.csv
    same colours.csv mine.csv
    succeeds report 'a<b>' --output mine.csv --overwrite
    succeeds report 'a<b>' --output mine.csv
    refuses 'its own input' report 'a<b>' --output 'a<b>/model.safetensors' --overwrite
    train --train colours.csv --dev dev.csv --max-steps 0 --output run
    refuses 'its own input' report run --output dev.csv --examples --overwrite
    echo mine >'a<b>/report.html'
    refuses report.html report 'a<b>'
    succeeds report 'a<b>' --overwrite
}

test_a_runs_data_files_are_never_replaced() {
    local file
    cp dev.csv test.csv
    ln -s test.csv link.csv
    train --train colours.csv --dev dev.csv --test test.csv --max-steps 0 --output run
    for file in colours.csv dev.csv link.csv; do
        cp $file before
        refuses 'a data file of run' report run --output $file --overwrite
        refuses 'a data file of run' predict --model run --output $file --overwrite <<<'a red hat'
        same before $file
    done
    refuses 'a data file of run' report 'a<b>' run --output test.csv --overwrite
}

run_tests
