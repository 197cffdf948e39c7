# shellcheck shell=sh
# What the set-up scripts and .ci/run share: installing packages and counting tests.

# shellcheck disable=SC2034 # for the scripts that read this one
cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/corebert

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "$0: $*"
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

cores() {
    nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}

missing=

# need PACKAGE PROBE...: notes a Debian package as missing, unless the probe finds what it would
# bring, however that was installed.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

apt_get() {
    ${sudo:+"$sudo"} env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120 "$@"
}

install_missing() {
    [ -n "$missing" ] || return 0
    say "Missing packages:$missing"
    if ! has apt-get || ! has dpkg; then
        die "those are Debian's names. Install this system's equivalents, and run this again."
    fi
    sudo=
    if [ "$(id -u)" != 0 ]; then
        has sudo || die "there is no sudo. As root, run: apt-get update && apt-get install$missing"
        sudo=sudo
    fi
    say "Installing them with ${sudo:+sudo }apt-get."
    # One broken source fails the update, though the others may have all that is needed.
    apt_get update >&2 || say "apt-get update failed; trying the lists that there are."
    # shellcheck disable=SC2086 # a word for each package
    apt_get install -y --no-install-recommends $missing >&2 ||
        die "apt-get failed. As root, run: apt-get update && apt-get install$missing"
    missing=
}

passed=0 failed=0 skipped=0

# count_results STATUS PASSED FAILED SKIPPED: adds a suite to the totals. One that broke before a
# test could fail, or that passed nothing, counts as a failure.
count_results() {
    passed=$((passed + $2)) failed=$((failed + $3)) skipped=$((skipped + $4))
    if [ "$3" = 0 ] && { [ "$1" != 0 ] || [ "$2" = 0 ]; }; then
        failed=$((failed + 1))
    fi
}

# count_summary STATUS LINE: the same, from a line like "3 failed, 9 passed, 1 error".
count_summary() {
    # shellcheck disable=SC2046 # three numbers
    count_results "$1" $(printf '%s\n' "$2" | awk '
        { for (i = 2; i <= NF; i++) { word = $i; sub(/s?,?$/, "", word); n[word] += $(i - 1) } }
        END { print n["passed"] + 0, n["failed"] + n["error"], n["skipped"] + n["xfailed"] }')
}

# make_tests FOLDER TARGET [VARIABLE=VALUE...]: counts the TAP results that Automake sums up in its log.
make_tests() {
    rm -f "$1/test-suite.log"
    status=0
    make -C "$@" --no-print-directory -j "$(cores)" VERBOSE=1 || { status=$? && say "FAIL: $1"; }
    [ -f "$1/test-suite.log" ] || : >"$1/test-suite.log"
    # shellcheck disable=SC2046 # three numbers
    count_results "$status" $(awk '
        /^# [A-Z]+: +[0-9]+$/ && !($2 in n) { n[$2] = $3 }
        END { print n["PASS:"] + 0, n["FAIL:"] + n["XPASS:"] + n["ERROR:"], n["SKIP:"] + n["XFAIL:"] }
    ' "$1/test-suite.log")
}

# Prints the totals, and fails if a test did.
report_results() {
    if [ "$skipped" = 0 ]; then
        echo "$passed passed, $failed failed"
    else
        echo "$passed passed, $failed failed, $skipped skipped"
    fi
    [ "$failed" = 0 ]
}
