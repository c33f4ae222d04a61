# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/test
# scripts/test --slurm=SUITE: the same tests in a tree of another Debian release, with its Slurm.

debian_mirror() {
    # shellcheck disable=SC2016  # apt's own notation
    apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/*$' ||
        die "apt knows no Debian mirror here; name one in CLUSTRIX_TEST_MIRROR"
}

create_tree() {
    local mirror proxy=''
    mirror=${CLUSTRIX_TEST_MIRROR:-$(debian_mirror)}
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    echo "Creating a Debian $suite tree in ${tree#"$top"/}"
    rm -rf --one-file-system "$tree"
    # In a namespace, whatever an interrupted debootstrap has mounted goes away with it.
    http_proxy=${http_proxy:-$proxy} quietly "$tree.log" unshare --mount \
        debootstrap --variant=minbase "$suite" "$tree" "$mirror"
    apt-config dump Acquire::http Acquire::https >"$tree/etc/apt/apt.conf.d/50network"
    echo force-unsafe-io >"$tree/etc/dpkg/dpkg.cfg.d/speed"
    touch "$tree.complete"
}

# Not chroot, which nsenter would undo.
enter_tree() {
    local place
    cp -L /etc/hosts /etc/resolv.conf "$tree/etc/"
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

# run_in_release ARGUMENT...: becomes scripts/test in the tree.
run_in_release() {
    is_isolated || die "--slurm needs root"
    "$top/scripts/packages" release
    tree=$top/build/$suite/tree
    mkdir -p "${tree%/*}"
    exec 9<"${tree%/*}"
    flock 9
    [[ -e $tree.complete ]] || create_tree
    enter_tree
    "$top/scripts/packages" build cluster test
    exec 9<&-
    echo "Debian $suite has $(slurmd -V)"
    LC_ALL=C.UTF-8 CLUSTRIX_TEST_SUITE=$suite exec "$top/scripts/test" "$@"
}
