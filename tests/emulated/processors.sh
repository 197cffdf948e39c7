#!/usr/bin/env bash
# One x86-64 binary trains as older processors under qemu-user, which traps the instructions that
# they lack. It has to choose their kernels, and to learn as it does natively.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

steps=4
recipe=(--model scratch:tiny --precision fp32 --threads 2 --train colours.csv --max-steps "$steps"
    --batch-size 8 --lr 1e-3 --log-interval 1)

prepare() {
    write_colours >colours.csv
    succeeds train "${recipe[@]}" --output native
}

# logs_as_native KEY: at every step, but for rounding. Six digits are read.
logs_as_native() {
    paste <(logged native "$1" "$1") <(logged emulated "$1" "$1") | tee "$out" |
        awk -v steps="$steps" '
            NF == 2 && ($1 - $2) ^ 2 < (1e-5 * $1) ^ 2 { matched++ }
            END { exit matched != steps }' || fail "$1, native and emulated:" "$(<"$out")"
}

# trains_as PROCESSOR KERNELS
trains_as() {
    qemu-x86_64 -cpu "$1" "$corebert" train "${recipe[@]}" --output emulated
    holds <(json emulated/summary.json kernels) "$2"
    logs_as_native loss
    logs_as_native grad_norm
}

test_nehalem_trains_with_plain_c_and_sse() {
    trains_as Nehalem 'generic, BLIS penryn'
}

test_sandy_bridge_trains_with_plain_c_and_avx() {
    trains_as SandyBridge 'generic, BLIS sandybridge'
}

test_haswell_trains_with_avx2() {
    trains_as Haswell 'avx2, BLIS haswell'
}

run_tests
