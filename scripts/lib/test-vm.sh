# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/test
# scripts/test --cgroup=v2 or --nfs: the tests in a virtual machine whose kernel has only cgroup v2.
# It has no network, and sees this machine's files through an overlay that takes all of its writes.

VM_MODULES=(virtio_pci 9pnet_virtio 9p overlay bridge veth fuse nfsd nfsv4)

# Unpacked, not installed: this machine keeps its own kernel and boot loader.
fetch_kernel() {
    local package
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2; exit }')
    [[ $package ]] || die "$in_vm needs apt to know Debian's linux-image-amd64"
    echo "Unpacking $package in ${vm#"$top"/}"
    rm -rf "$vm"/{kernel,*.deb}
    quietly "$vm/log" env -C "$vm" apt-get -o Acquire::Retries=3 download "$package"
    dpkg-deb --extract "$vm"/*.deb "$vm/kernel"
    [[ -e $vm/kernel/lib ]] || ln -s usr/lib "$vm/kernel/lib"
    depmod -b "$vm/kernel" "${package#linux-image-}"
    rm "$vm"/*.deb
    echo "${package#linux-image-}" >"$vm/version"
}

# write_initrd ARGUMENT...
write_initrd() {
    local root=$stage/initrd module number=10
    mkdir -p "$root"/{bin,modules}
    cp /bin/busybox "$root/bin/"
    cp "$top/scripts/lib/vm-init.sh" "$root/init"
    chmod 755 "$root/init"
    while read -r module; do
        cp "$module" "$root/modules/$((number++))-${module##*/}"
    done < <(modprobe -d "$vm/kernel" -S "$(<"$vm/version")" -a --show-depends "${VM_MODULES[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
    {
        printf 'export %q\n' PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 CI="${CI:-}" \
            CLUSTRIX_TEST_PATIENCE="$patience" CLUSTRIX_TEST_WORKERS="$workers" \
            CLUSTRIX_TEST_BUILT="$storage/prefix" ${nfs:+CLUSTRIX_TEST_NFS=1}
        printf '%q ' cd "$PWD"
        echo
        printf '%q ' "$top/scripts/test" "$@"
        echo
    } >"$root/command"
    (cd "$root" && find . | cpio --quiet -o -H newc) >"$stage/initrd.cpio"
}

# boot_vm SECONDS KERNEL-ARGUMENTS
boot_vm() {
    timeout --foreground "$1" qemu-system-x86_64 "${accelerator[@]}" -smp "$(nproc)" -m 4G \
        -nodefaults -nic none -display none -serial stdio -no-reboot \
        -kernel "$vm/kernel/boot/vmlinuz-$(<"$vm/version")" -initrd "$stage/initrd.cpio" \
        -append "console=ttyS0 loglevel=1 panic=-1 mitigations=off cgroup_no_v1=all $2" \
        -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
        </dev/null
}

# A /dev/kvm that opens may still be unable to run a kernel, so this boots one to see.
choose_accelerator() {
    accelerator=(-accel kvm -cpu host) patience=1 workers=8
    write_initrd
    [[ -w /dev/kvm && $(boot_vm 20 probe=yes 2>&1) == *booted* ]] && return
    echo "KVM does not work here; emulating"
    accelerator=(-accel "tcg,thread=multi") patience=4 workers=2
}

# Before a tree of another release is entered, since that uses this kernel too.
provide_kernel() {
    is_isolated || die "$in_vm needs root"
    "$top/scripts/packages" vm ${nfs:+nfs}
    vm=$top/build/vm
    mkdir -p "$vm"
    exec 9<"$vm"
    flock 9
    [[ -e $vm/version ]] || fetch_kernel
    exec 9<&-
}

# run_in_vm ARGUMENT...: once clustrix is installed in the stage, for the guest to copy.
run_in_vm() {
    choose_accelerator
    write_initrd "$@"
    boot_vm $((900 * patience)) '' | sed -u 's/\r//g' | tee "$stage/console" || true
    sed -En 's/^([0-9]+) passed, ([0-9]+) failed, ([0-9]+) skipped$/\1 \2 \3/p' "$stage/console" |
        tail -n 1 >"$stage/vm.counts"
    [[ -s $stage/vm.counts ]] || echo 0 1 0 >"$stage/vm.counts"
}
