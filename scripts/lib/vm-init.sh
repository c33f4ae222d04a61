#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the virtual machine of test-vm.sh: runs /command on the host's files.
set -e
/bin/busybox --install -s /bin
if [ "${probe:-}" ]; then
    echo booted
    reboot -f
fi
for module in /modules/*; do insmod "$module"; done
mkdir /host /changes /new
mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
mount -t tmpfs changes /changes
mkdir /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work root /new
mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
echo +cpu +cpuset +memory +pids >/new/sys/fs/cgroup/cgroup.subtree_control
mount -t devtmpfs dev /new/dev
mkdir /new/dev/shm /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t devpts pts /new/dev/pts
mount -t tmpfs run /new/run
ln -s /proc/self/fd /new/dev/fd
ln -s /proc/self/fd/0 /new/dev/stdin
ln -s /proc/self/fd/1 /new/dev/stdout
ln -s /proc/self/fd/2 /new/dev/stderr
ip link set lo up
hostname localhost
cp /command /bin/busybox /new/run/
exec switch_root /new /bin/bash -c 'bash /run/command </dev/null 2>&1 | cat; /run/busybox reboot -nf'
