#!/usr/bin/env bash
# --memory-limit, while data is read and tokenized.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

recipe=(train --model scratch:tiny --max-steps 1)

prepare() {
    write_colours >colours.csv
    succeeds "${recipe[@]}" --train colours.csv --output run
    awk 'NR == 1 { print; next } { rows[NR] = $0 }
        END { for (i = 0; i < 30000; i++) for (row in rows) print rows[row] }' colours.csv >large.csv
}

test_large_data_is_refused_by_name() {
    local refusal='large.csv: this data needs more memory than the 40 MB that --memory-limit allows'
    refuses "$refusal" "${recipe[@]}" --data large.csv --memory-limit 40M
    refuses "$refusal" "${recipe[@]}" --train colours.csv --dev large.csv --memory-limit 40M
    refuses "$refusal" eval --model run --data large.csv --memory-limit 40M
}

test_small_data_is_not_blamed() {
    refuses 'this model needs at least' "${recipe[@]}" --data colours.csv --memory-limit 1M
}

run_tests
