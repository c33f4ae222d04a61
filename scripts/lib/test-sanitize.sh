# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/test
# scripts/test --sanitize: AddressSanitizer and UndefinedBehaviorSanitizer in every process that
# runs our code. It takes clang, since gcc's UBSan cannot be told to report to a file.

# These load our plugin or library, and would do so too late for ASan to take over malloc.
HOSTS=(salloc sbatch slurmd slurmstepd srun python3)

# An older ASan does not take its locks around fork(), so that a task which the threaded slurmstepd
# has forked can hang in free().
LLVM=19

# Sets $sanitizer, the compiler command.
choose_sanitizer() {
    is_isolated || die "--sanitize needs root"
    "$top/scripts/packages" sanitize
    runtime=$("clang-$LLVM" -print-file-name="libclang_rt.asan-$(uname -m).so")
    reports=$stage/sanitizer/reports
    mkdir -p "$reports"
    chmod 1777 "$reports"
    # Settings are compiled in, since jobs and the notary choose their own environment.
    {
        echo "#define SANITIZER_LOG \"$reports/report\""
        cat "$top/test/sanitize/settings.h"
    } >"$stage/sanitizer/settings.h"
    touch -r "$top/test/sanitize/settings.h" "$stage/sanitizer/settings.h"
    sanitizer=("clang-$LLVM" "-fsanitize=address,undefined" -shared-libasan -fno-omit-frame-pointer
        -D__SANITIZE_ADDRESS__ "-include$stage/sanitizer/settings.h" -Qunused-arguments
        "-Wl,-rpath,${runtime%/*}")
    export CLUSTRIX_TEST_SANITIZER="${sanitizer[*]}"
}

# Covers each host, in our namespace alone, with a copy that links the sanitizers' runtime.
# LD_PRELOAD would be lost with --export=NONE, and otherwise reach every program of a job.
instrument_hosts() {
    local name path settings=$stage/sanitizer/host-settings.so
    "clang-$LLVM" -shared -fPIC -DSANITIZER_HOST -x c "$stage/sanitizer/settings.h" -o "$settings"
    for name in "${HOSTS[@]}"; do
        path=$(readlink -f "$(PATH=/usr/sbin:/usr/bin command -v "$name")")
        cp "$path" "$stage/sanitizer/$name"
        patchelf --add-needed "$runtime" "$stage/sanitizer/$name"
        patchelf --add-needed "$settings" "$stage/sanitizer/$name"
        mount --bind "$stage/sanitizer/$name" "$path"
    done
}

# Without the runtime's mere notices, such as that a process was killed during its leak check.
list_reports() {
    grep -lrE 'ERROR: |runtime error: |CHECK failed' "$reports" || true
}

# Silence proves something only if faults are heard, from a program and from inside a host.
check_sanitizers_report() {
    local fault faults=$stage/sanitizer/faults
    "${sanitizer[@]}" -g "$top/test/sanitize/faults.c" -o "$faults"
    "${sanitizer[@]}" -g -shared -fPIC "$top/test/sanitize/faults.c" -o "$faults.so"
    for fault in heap-buffer-overflow "signed integer overflow"; do
        env -i "$faults" "$fault" || true
        env -i /usr/bin/python3 -c 'import ctypes, sys
ctypes.CDLL(sys.argv[1]).commit_fault(sys.argv[2].encode())' "$faults.so" "$fault" || true
        [[ $(list_reports | xargs -r grep -l "$fault" | wc -l) == 2 ]] ||
            die "the sanitizers did not report a deliberate $fault"
        rm "$reports"/*
    done
}

name_stack_frames() {
    local line frame='^( *#[0-9]+) .*\((/[^+]+)\+(0x[0-9a-f]+)\)'
    while IFS= read -r line; do
        if [[ $line =~ $frame ]]; then
            printf '%s ' "${BASH_REMATCH[1]}"
            "llvm-symbolizer-$LLVM" -ps -e "${BASH_REMATCH[@]:2}" | sed -n 1p
        else
            echo "$line"
        fi
    done
}

count_sanitizer_reports() {
    local found
    mapfile -t found < <(list_reports)
    echo "Processes with a sanitizer report: ${#found[@]}"
    ((${#found[@]})) || return 0
    # One example of each fault.
    {
        awk '/^SUMMARY/ && !seen[$0]++ { print FILENAME }' "${found[@]}" | uniq
        grep -L '^SUMMARY' "${found[@]}" || true
    } | xargs -r head -v -n 50 | name_stack_frames
    grep -h '^SUMMARY' "${found[@]}" | sort | uniq -c || true
    echo 0 1 0 >"$stage/sanitizer.counts"
}
