# shellcheck shell=bash disable=SC2154  # $dir belongs to the caller
# Named background processes, each recorded in $dir/run/NAME.process.

# Prints the start time of a live process, which tells it from a later one with the same id.
birth_of() {
    local stat fields
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    read -ra fields <<<"${stat##*) }"
    [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

# spawn NAME COMMAND...: in a session of its own, so that it outlives a Ctrl-C until we end it.
spawn() {
    local name=$1
    shift
    # A shell's background child ignores INT and QUIT, and jobs would inherit that.
    setsid env --default-signal "$@" </dev/null >>"$dir/log/$name.out" 2>&1 &
    echo "$! $(birth_of $!)" >"$dir/run/$name.process"
    disown
}

# Sets $pid to that of NAME; fails if it is not running.
find_process() {
    local birth
    [[ -e $dir/run/$1.process ]] && read -r pid birth <"$dir/run/$1.process" &&
        [[ $birth && $(birth_of "$pid") == "$birth" ]]
}

has_ended() {
    ! find_process "$1"
}

descendants_of() {
    ps -e -o pid=,ppid=,state= | awk -v top="$1" '
        { parent[$1] = $2; state[$1] = $3 }
        END {
            for (p in parent) {
                for (q = parent[p]; q in parent && q != top;) q = parent[q]
                if (q == top && state[p] != "Z") print p
            }
        }'
}

# Kills what is below a process, and succeeds once there is nothing.
kill_below() {
    local victims
    mapfile -t victims < <(descendants_of "$1")
    ((${#victims[@]})) || return 0
    kill -KILL "${victims[@]}" 2>/dev/null
    return 1
}

# The top process goes last: while it lives, orphans stay below it, where we can find them.
end_tree() {
    local pid
    find_process "$1" || return 0
    kill -STOP "$pid" 2>/dev/null || true
    await "the processes of $1 to end" kill_below "$pid" || true
    kill -KILL "$pid" 2>/dev/null || true
    await "$1 to end" has_ended "$1"
}

# await WHAT COMMAND...: until COMMAND succeeds.
await() {
    local what=$1 deadline=$((SECONDS + 90 * ${CLUSTRIX_TEST_PATIENCE:-1}))
    shift
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for $what" >&2
            return 1
        fi
        sleep 0.05
    done
}
