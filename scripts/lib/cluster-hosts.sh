# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/cluster
# The cluster's machines: the head (munge, controller, logins) and the nodes. Each is a set of
# namespaces, joined by a bridge in the head's; on loopback, each is only a process tree.

SUBNET=10.61.0

address_of() {
    if ! has namespaces; then
        echo 127.0.0.1
    elif [[ $1 == head ]]; then
        echo "$SUBNET.100"
    else
        echo "$SUBNET.${1#n}"
    fi
}

# Sets $enter to the words that run a command on a host, with a clean environment.
entrance() {
    local pid
    enter=()
    if has namespaces; then
        find_process "$1" || die "$1 is not running"
        enter=(nsenter -t "$pid" -m -n -u -i "--pid=/proc/$pid/ns/pid_for_children")
        [[ $1 == head ]] || ! has cgroups || enter+=("--cgroup=/proc/$(pgrep -P "$pid")/ns/cgroup")
    fi
    enter+=(env -i PATH="$PATH" LANG=C.UTF-8 SLURM_CONF="$dir/etc/slurm.conf")
}

on() {
    local enter
    entrance "$1"
    shift
    "${enter[@]}" "$@"
}

# Whether a process has started, or else failed to.
is_settled() {
    has_ended "$1" || "${@:2}"
}

# await_start NAME COMMAND...: until COMMAND succeeds, giving up at once if NAME dies.
await_start() {
    await "$1 to start" is_settled "$@"
    find_process "$1" || die "$1 failed to start; see $dir/log/$1.out"
}

# Without a pid namespace, PR_SET_CHILD_SUBREAPER keeps a host's daemons below its first process.
SUBREAPER=(/usr/bin/python3 -c 'import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
os.execvp(sys.argv[1], sys.argv[1:])' env --default-signal)
UNSHARE=(unshare --mount --net --uts --ipc --pid --fork --kill-child --mount-proc
    --propagation slave)

# The end of a host's first process, which has only orphans left to collect.
idle_as() {
    touch "$dir/run/$1.ready"
    sleep infinity &
    wait
}

start_head() {
    local wrapper=("${SUBREAPER[@]}")
    if has namespaces; then wrapper=("${UNSHARE[@]}"); fi
    spawn head "${wrapper[@]}" "$self" _head "$dir"
    await_start head test -e "$dir/run/head.ready"
}

mount_local_disks() {
    cover /tmp size=256m,mode=1777 "$dir"
    cover /dev/shm size=256m,mode=1777 "$dir"
}

boot_head() {
    if has namespaces; then
        join_cgroups head
        hostname head
        for file in passwd group hosts; do mount --bind "$dir/etc/$file" "/etc/$file"; done
        # Hides the sockets of the machine's own munge, name service cache and systemd.
        cover /run mode=755 "$dir"
        mount_local_disks
        [[ $homes == "$dir/home" ]] || graft_into_home "$dir/home" "${homes##*/}"
        # What a test mounts on the head appears on the nodes too.
        mount --make-rshared /
        ip -batch - <<END
link set lo up
link add switch address 02:00:00:00:01:00 type bridge
address add $(address_of head)/24 dev switch
link set switch up
END
        if [[ $nfs ]]; then serve_homes; fi
    fi
    mungekey --create --keyfile="$dir/etc/munge.key"
    munged --force --key-file="$dir/etc/munge.key" --socket="$dir/run/munge" \
        --pid-file="$dir/run/munged.pid" --seed-file="$dir/state/munge.seed" \
        --log-file="$dir/log/munged.log" --num-threads=4 --group-update-time=-1
    if [[ $accounting ]]; then boot_accounting; fi
    idle_as head
}

is_listening() {
    [[ $(on head ss -Hltn "sport = :$1") ]]
}

start_controller() {
    has_ended controller || die "the controller is running already"
    entrance head
    # The subshell takes the cgroups along, so that they count the CPU time of every daemon.
    (
        join_cgroups head
        spawn controller "${enter[@]}" slurmctld -D
    )
    await_start controller is_listening "$(sed -n 's/^SlurmctldPort=//p' "$dir/etc/slurm.conf")"
}

stop_controller() {
    find_process controller || die "the controller is not running"
    on head kill -TERM "$(<"$dir/run/slurmctld.pid")"
    await "the controller to save its state" has_ended controller
}

# start_node NODE [SLURMD OPTION...]
start_node() {
    local pid
    has_ended "$1" || die "$1 is running already"
    rm -rf "$dir/run/$1".{ready,pid} "$dir/spool/$1"
    mkdir "$dir/spool/$1"
    if has namespaces; then
        find_process head || die "the head is not running"
        spawn "$1" nsenter -t "$pid" -m "${UNSHARE[@]}" \
            "$self" _wire "$dir" "$@" 3<"/proc/$pid/ns/net"
    else
        spawn "$1" "${SUBREAPER[@]}" "$self" _node "$dir" "$@"
    fi
    await_start "$1" test -e "$dir/run/$1.ready"
}

# Descriptor 3 is the head's network. The fixed MAC address keeps ARP caches right after a revive.
wire_node() {
    hostname "$1"
    ip -batch - <<END
link set lo up
link add eth0 address 02:00:00:00:00:0${1#n} type veth peer name $1 netns /proc/self/fd/3
address add $(address_of "$1")/24 dev eth0
link set eth0 up
END
    nsenter --net=/proc/self/fd/3 ip link set "$1" master switch up
    mount_local_disks
    if [[ $nfs ]]; then connect_to_homes "$1"; fi
    join_cgroups "$1"
    exec unshare --cgroup "$self" _node "$dir" "$@" 3<&-
}

boot_node() {
    if has cgroups; then mount_own_cgroups; fi
    env -i PATH="$PATH" SLURM_CONF="$(settings_of "$1")/node.conf" "${node_env[@]}" slurmd -N "$@"
    idle_as "$1"
}

# The kernel ends a pid namespace with its first process, which is cheaper than a search.
end_host() {
    local pid first
    find_process "$1" || return 0
    if has namespaces && first=$(pgrep -P "$pid"); then
        # The watchdog may be taking the cluster down at the same time.
        kill -KILL "$first" 2>/dev/null || true
        thaw_cgroups "$1"
        await "$1 to end" has_ended "$1"
    else
        end_tree "$1"
    fi
}

kill_node() {
    find_process "$1" || die "$1 is not running"
    # The cable goes first: a machine that loses power closes no connections.
    if has namespaces; then on head ip link delete "$1"; fi
    end_host "$1"
    remove_cgroups "$1"
}
