# shellcheck shell=bash disable=SC2154  # $dir belongs to scripts/cluster
# The cluster's cgroups: one below the caller's in each hierarchy, listed in $dir/cgroups, and one
# below that for each host. A node takes its own for the root, so Slurm cannot reach above it.

CONTROLLERS=(cpuacct cpuset devices freezer memory)

is_cgroup_v2() {
    [[ -e /sys/fs/cgroup/cgroup.controllers ]]
}

# own_cgroup CONTROLLER FIELD: of this process's hierarchy, 2 for the controllers, 3 for the path.
own_cgroup() {
    awk -F: -v name=",$1," -v field="$2" 'index("," $2 ",", name) { print $field }' /proc/self/cgroup
}

make_cgroup() {
    [[ ! -d $1 ]] || return 0
    mkdir "$1" || return 1
    # A new v1 cpuset takes no process until it has CPUs and memory.
    if ! is_cgroup_v2 && [[ -e $1/cpuset.cpus ]]; then
        cat "$1/../cpuset.cpus" >"$1/cpuset.cpus" && cat "$1/../cpuset.mems" >"$1/cpuset.mems"
    fi
}

# With pids, because Slurm 22.05 overlooks the last controller in the list.
delegate_controllers() {
    echo +cpu +cpuset +memory +pids >"$1/cgroup.subtree_control"
}

# Fails where the machine does not allow it. Under v2, a cgroup that holds processes cannot hand
# controllers down, so that works only for a caller in the root cgroup.
create_cgroups() {
    # The cluster outlives this process, and in a long run its pid comes round again.
    local controller group groups=() name=clustrix-cluster.$$.$RANDOM$RANDOM
    if is_cgroup_v2; then
        groups=("/sys/fs/cgroup$(own_cgroup '' 3)")
    else
        for controller in "${CONTROLLERS[@]}"; do
            groups+=("/sys/fs/cgroup/$controller$(own_cgroup "$controller" 3)")
        done
    fi
    for group in "${groups[@]/%//$name}"; do
        [[ -e ${group%/*}/cgroup.procs ]] || return 1
        echo "$group" >>"$dir/cgroups"
        make_cgroup "$group" || return 1
    done
    ! is_cgroup_v2 || delegate_controllers "$group"
}

join_cgroups() {
    local group
    has cgroups || return 0
    while read -r group; do
        make_cgroup "$group/$1"
        echo 0 >"$group/$1/cgroup.procs"
    done <"$dir/cgroups"
}

# For a node, from inside its cgroup namespace.
mount_own_cgroups() {
    local controller
    if is_cgroup_v2; then
        umount /sys/fs/cgroup
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        mkdir /sys/fs/cgroup/{init.scope,system.slice}
        echo 0 >/sys/fs/cgroup/init.scope/cgroup.procs
        delegate_controllers /sys/fs/cgroup
        delegate_controllers /sys/fs/cgroup/system.slice
        return
    fi
    mount -t tmpfs -o mode=755 cgroups /sys/fs/cgroup
    for controller in "${CONTROLLERS[@]}"; do
        mount --mkdir -t cgroup -o "$(own_cgroup "$controller" 2)" cgroup "/sys/fs/cgroup/$controller"
    done
}

# thaw_cgroups [HOST]: under v1, a suspended job does not die until it is thawed.
thaw_cgroups() {
    local group
    has cgroups || return 0
    group=$(grep /freezer/ "$dir/cgroups") || return 0
    find "$group/${1:-}" -name freezer.state 2>/dev/null |
        while read -r state; do echo THAWED >"$state"; done 2>/dev/null || true
}

remove_cgroup() {
    [[ ! -d $1 ]] || find "$1" -depth -type d -delete 2>/dev/null
}

# remove_cgroups [HOST]
remove_cgroups() {
    local group
    [[ -e $dir/cgroups ]] || return 0
    while read -r group; do
        await "$group to empty" remove_cgroup "$group/${1:-}"
    done <"$dir/cgroups"
}
