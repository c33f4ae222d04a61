# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/test
# scripts/test --slurm=SUITE: the same tests in a tree of another Debian release, with its Slurm.

debian_mirror() {
    # shellcheck disable=SC2016  # apt's own notation
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/*$' ||
        die "apt knows no Debian mirror here; name one in CLUSTRIX_TEST_MIRROR"
}

# What an interrupted installer has mounted or started goes away with it, and the scripts of another
# release's packages cannot signal this machine's processes.
CONFINED=(unshare --mount --pid --fork --kill-child)

create_tree() {
    local mirror proxy=''
    mirror=${CLUSTRIX_TEST_MIRROR:-$(debian_mirror)} || return
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    echo "Creating a Debian $suite tree in ${tree#"$top"/}"
    # The script "sid" fits every release, also one that this debootstrap has not heard of.
    rm -rf --one-file-system "$tree"
    http_proxy=${http_proxy:-$proxy} quietly "$tree.log" "${CONFINED[@]}" --mount-proc \
        debootstrap --variant=minbase "$suite" "$tree" "$mirror" sid || return
    apt-config dump Acquire::http Acquire::https >"$tree/etc/apt/apt.conf.d/50network"
    echo force-unsafe-io >"$tree/etc/dpkg/dpkg.cfg.d/speed"
    touch "$tree.complete"
}

# install_in_tree GROUPS: further groups of scripts/packages.
# With the tree's own /dev, no /sys and a read-only /proc, so that no package sets up the kernel.
install_in_tree() {
    cp -L /etc/hosts /etc/resolv.conf "$tree/etc/"
    cp "$top/scripts/packages" "$tree/packages"
    PATH=/usr/sbin:/usr/bin "${CONFINED[@]}" chroot "$tree" \
        sh -c "mount -t proc -o ro proc /proc && /packages build cluster test $1"
}

# Not chroot, which nsenter would undo.
enter_tree() {
    local place
    mount --bind "$tree" "$tree"
    for place in /dev /proc /sys; do mount --rbind "$place" "$tree$place"; done
    mount --mkdir --bind "$top" "$tree$top"
    mkdir -p "$tree/outside"
    pivot_root "$tree" "$tree/outside"
    hash -r
    PATH=/usr/sbin:/usr/bin
    umount --lazy /outside
    cd "$PWD" 2>/dev/null || cd "$top" || exit
}

# The packages of these suites change daily, and on some days do not fit together.
give_up_on_tree() {
    case $suite in
    testing | unstable | sid) ;;
    *) die "cannot fetch Debian $suite" ;;
    esac
    rm -f "$tree.complete"
    echo "Debian $suite cannot be fetched today, so NOTHING WAS TESTED on its Slurm."
    echo "0 passed, 0 failed, 0 skipped"
    exit
}

# run_in_release ARGUMENT...: becomes scripts/test in the tree.
run_in_release() {
    is_isolated || die "--slurm needs root"
    "$top/scripts/packages" release
    tree=$top/build/$suite/tree
    mkdir -p "${tree%/*}"
    exec 9<"${tree%/*}"
    flock 9
    [[ -e $tree.complete ]] || create_tree || give_up_on_tree
    local more=applications
    (($# == 0)) || more=''
    install_in_tree "$more" || give_up_on_tree
    enter_tree
    exec 9<&-
    echo "Debian $suite has $(slurmd -V)"
    LC_ALL=C.UTF-8 CLUSTRIX_TEST_SUITE=$suite exec "$top/scripts/test" "$@"
}
