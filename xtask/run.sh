#!/usr/bin/env bash
# Runs Heddle's packed tests and benchmarks. It needs no Rust and goes on after a failure.
#
#   run.sh [PART[:ITEM,ITEM...]]...      default: every part that was packed
#
#   part         seconds  items
#   doctor            20
#   conformance      180  filters on the tests' names
#   ops              180  the same, for heddle-ops
#   sanitizer        300  the same, under compute-sanitizer's memcheck, synccheck and racecheck
#   driver            80  heddle-driver's examples
#   examples          60  heddle's examples
#   fuzz              90  a count of programs, then a first seed
#   python           240  filters on the tests' names. `python3` needs pytest, NumPy and PyTorch
#   bench            540  benchmark cases
#
#   OUT                   the directory for the logs, one a part (default: ./heddle-logs)
#   LIMIT                 seconds for each part, in place of the above
#   HEDDLE_DEVICE         the device to run on (default: cuda)
#   SWEEP                 for the tile benchmarks, configurations to time briefly, with spaces
#                         between them: "bn=128,depth=3 bn=256,lowering=group"
#   HEDDLE_TEST_DEVICES   several devices for conformance and ops, such as cuda,cpu
set -u
shopt -s nullglob

declare -A limits=(
    [doctor]=20 [conformance]=180 [ops]=180 [sanitizer]=300 [driver]=80 [examples]=60 [fuzz]=90
    [python]=240 [bench]=540
)
pack=$(cd "$(dirname "$0")" && pwd)
device=${HEDDLE_DEVICE:-cuda}
export HEDDLE_TEST_DEVICES=${HEDDLE_TEST_DEVICES:-$device}
failures=0

say() { printf '%s\n' "$*" | tee -a "$out/summary.txt"; }

# archive_of PART: the name of the archive that holds it.
archive_of() { if [[ $1 == sanitizer ]]; then echo ops; else echo "$1"; fi; }

unpack() { mkdir -p "$work/bin" && tar -xJf "$pack/$1.tar.xz" -C "$work/bin"; }

# Lets `python3` import the wheels, and leaves its own packages as they are.
use_wheels() {
    [[ -d $work/site ]] && return
    local wheel
    unpack python || return
    for wheel in "$work"/bin/python/*.whl; do
        python3 -m zipfile --extract "$wheel" "$work/site" || return
    done
    export PYTHONPATH=$work/site${PYTHONPATH:+:$PYTHONPATH} HEDDLE_BENCH_PYTHON=python3
}

# bounded SECONDS COMMAND...: runs a command, for no longer than its part has left.
bounded() {
    local left=$((deadline - SECONDS))
    ((left > 0)) || return 124
    (cd "$work" && timeout --kill-after=3 $(($1 < left ? $1 : left)) "${@:2}"; exit) 2>&1 </dev/null
}

# item NAME SECONDS COMMAND...: runs one program, and notes how it ended.
item() {
    local name=$1 start=$SECONDS status verdict
    bounded "${@:2}" >"$work/output"
    status=$?
    case $status in
        0) verdict=ok ;;
        124 | 137) verdict='OUT OF TIME' ;;
        *) verdict="FAILED ($status)" ;;
    esac
    { echo "=== $name: $verdict, $((SECONDS - start)) s"; head -c 8M "$work/output"; } >>"$log"
    show 'skipped: ' 3
    if ((status == 0)); then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        say "  $name: $verdict"
        tail -n 3 "$work/output" | quote
    fi
}

quote() { cut -c 1-200 | sed 's/^/    /' | tee -a "$out/summary.txt"; }

# show PATTERN COUNT: puts lines of the last program's output into the summary.
show() { grep -aE "$1" "$work/output" | awk '!seen[$0]++' | head -n "$2" | quote; }

# each_program SECONDS [NAME...]: runs the named programs of the part, or all of them.
each_program() {
    local limit=$1 name
    shift
    (($#)) || set -- "$bin"/*
    for name in "${@##*/}"; do item "$name" "$limit" "$bin/$name"; done
}

part_doctor() {
    { uname -a; grep -m 1 'model name' /proc/cpuinfo; nproc; nvidia-smi; } >>"$log" 2>&1
    item devices 10 "$bin/heddle" devices
    show '^(cpu|cuda|hip|wgpu)' 6
    item doctor 20 "$bin/heddle" doctor
}

# tests PROGRAM [FILTER...]: runs a suite. One test's crash, hang or ruined GPU context takes the
# others with it, so each that did not pass is run again in a process of its own.
tests() {
    local program=$1 name
    shift
    item "$part" $((part_limit * 2 / 3)) "$program" "$@"
    show '^test result: ok' 1
    ((failed)) || return
    sed -n 's/^test \([^ ]*\) .*\.\.\. \(ok\|ignored\).*/\1/p' "$work/output" >"$work/passed"
    "$program" --list "$@" | sed -n 's/: test$//p' | grep -vxFf "$work/passed" >"$work/again"
    say "  $(wc -l <"$work/passed") tests passed, and $(wc -l <"$work/again") are run alone"

    rm -rf "$work/alone" && mkdir "$work/alone" && : >"$work/alone/.started"
    while read -r name && ((SECONDS < deadline)); do
        while (($(jobs -pr | wc -l) >= $(nproc))); do wait -n; done
        bounded 20 "$program" --no-capture --exact "$name" >"$work/alone/$name" &&
            rm "$work/alone/$name" &
        echo "$name" >>"$work/alone/.started"
    done <"$work/again"
    wait
    set -- "$work"/alone/*
    say "  alone, $# failed and $(grep -cvxFf "$work/alone/.started" "$work/again") found no time"
    (($#)) && printf '%s\n' "${@##*/}" | head -n 40 | quote
    for name; do echo "=== ${name##*/}, alone"; head -c 64K "$name"; done >>"$log"
}

part_conformance() { tests "$bin/conformance" "$@"; }

part_ops() { tests "$bin/ops" --include-ignored --skip random_shapes "$@"; }

part_sanitizer() {
    local sanitizer tool
    if ! sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer); then
        say '  skipped: compute-sanitizer is neither on PATH nor in /usr/local/cuda/bin'
        return
    fi
    for tool in memcheck synccheck racecheck; do
        # Heddle learns some limits of the driver by asking past them, which is no mistake.
        HEDDLE_TEST_DEVICES=$device item "$tool" $((part_limit / 3)) "$sanitizer" --tool "$tool" \
            --error-exitcode 1 --report-api-errors no "$bin/ops" "$@"
        show '^test result: |SUMMARY: ' 2
    done
}

part_python() {
    use_wheels || { say '  python3 cannot unpack the wheels'; failed=1; return; }
    local filter=${*:+$(printf ' or %s' "$@")}
    item pytest "$part_limit" python3 -u -m pytest -p no:cacheprovider -k "${filter# or }" \
        "$bin/python/tests"
    show '^test result: |^(FAILED|ERROR) ' 40
}

part_driver() { each_program 20 "$@"; }

part_examples() { HEDDLE_DEVICE=$device each_program 30 "$@"; }

part_fuzz() {
    local count=${1:-500} seed=${2:-0} batch=250 first
    item functions 30 "$bin/heddle-fuzz-rust"
    # In batches, so that a crash or a hang loses few programs.
    for ((first = 0; first < count; first += batch)); do
        item "seeds from $((seed + first))" 40 "$bin/heddle-fuzz" --device "$device" \
            --count $((count - first < batch ? count - first : batch)) --seed $((seed + first))
        show '^[0-9]+ programs,' 1
    done
}

part_bench() {
    if [[ $(uname -m) == x86_64 ]] && ! grep -qw avx2 /proc/cpuinfo; then
        say '  the benchmarks were built for a CPU with AVX2, which this one lacks'
        failed=1
        return
    fi
    [[ -f $pack/python.tar.xz ]] && use_wheels
    local name header=1 sweep=(${SWEEP:+--sweep $SWEEP})
    if (($# == 0)); then
        set -- $("$bin/heddle-bench" --list --device "$device" "${sweep[@]}")
        # It runs only when named, and wherever the rest of the library's cases do.
        [[ " $* " == *" softmax "* ]] && set -- "$@" gpt2
    fi
    (($#)) || { say "  no benchmark runs on $device"; failed=1; }
    # One process a case, so that a case which ruins the GPU's context spoils no other.
    for name in "$@"; do
        item "$name" $((180 + 3 * ${#sweep[@]})) "$bin/heddle-bench" --device "$device" "$name" \
            "${sweep[@]}"
        ((header)) && show '^case ' 1
        header=0
        show '^[a-z0-9_]+  +(cpu|cuda|check|-)' 8
        show ' against |^  bm=|, ratio ' 200
    done
}

if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -n '2,/^set /s/^# \?//p' "$0"
    exit
fi
if (($# == 0)); then
    for part in doctor conformance ops sanitizer driver examples fuzz python bench; do
        [[ -f $pack/$(archive_of "$part").tar.xz ]] && set -- "$@" "$part"
    done
fi
for request in "$@"; do
    part=${request%%:*}
    if [[ -z $part || -z ${limits[$part]:-} || ! -f $pack/$(archive_of "$part").tar.xz ]]; then
        echo "error: this pack has no part named '$part'; see run.sh --help" >&2
        exit 2
    fi
done

mkdir -p "${OUT:=heddle-logs}" && out=$(cd "$OUT" && pwd) && work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT

for request in "$@"; do
    part=${request%%:*}
    IFS=, read -ra items <<<"${request:${#part}+1}"
    archive=$(archive_of "$part")
    bin=$work/bin/$archive log=$out/$part.log part_limit=${LIMIT:-${limits[$part]}}
    unpack "$archive" || exit 2
    passed=0 failed=0 began=$SECONDS deadline=$((SECONDS + part_limit))
    say "$request"
    "part_$part" "${items[@]}"
    say "  $passed passed, $failed failed, $((SECONDS - began)) s"
    truncate --size='<15M' "$log"
    failures=$((failures + failed))
done
say "$failures failed in all; the logs are in $out"
((failures == 0))
