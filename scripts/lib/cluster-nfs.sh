# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/cluster
# The homes on NFS. The head serves them on a network of their own, which `cut` leaves alone. Each
# host has its own client, with the default caching. The caller of the script sees the server's disk.

STORAGE_SUBNET=10.61.1

make_export() {
    has namespaces || die "--nfs needs root"
    grep -qw nfsd /proc/filesystems || die "--nfs needs a kernel with nfsd; try scripts/test --nfs"
    mount -t tmpfs -o mode=755 export "$dir/home"
}

mount_homes() {
    mount -t nfs4 -o "vers=4.2,clientaddr=$STORAGE_SUBNET.$1" "$STORAGE_SUBNET.100:/" "$homes"
}

# On the head.
serve_homes() {
    ip -batch - <<END
link add storage type bridge
address add $STORAGE_SUBNET.100/24 dev storage
link set storage up
END
    mkdir /run/export
    mount --bind "$dir/home" /run/export
    mount --make-private /run/export
    cover /var/lib/nfs mode=755
    touch /var/lib/nfs/{etab,rmtab}
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -o rw,fsid=0,root_squash,no_subtree_check "$STORAGE_SUBNET.0/24:/run/export"
    rpc.mountd --no-nfs-version 3
    rpc.nfsd --no-nfs-version 3 --no-udp --grace-time 10 4
    mount_homes 100
}

# On a node. Descriptor 3 is the head's network.
connect_to_homes() {
    local port=$1.$RANDOM # that of a node which was killed may still be there
    ip -batch - <<END
link add eth1 type veth peer name $port netns /proc/self/fd/3
address add $STORAGE_SUBNET.${1#n}/24 dev eth1
link set eth1 up
END
    nsenter --net=/proc/self/fd/3 ip link set "$port" master storage up
    mount_homes "${1#n}"
}

# The head is a client too, and would wait for ever for a server that has ended with it.
stop_serving_homes() {
    has_ended head || on head sh -c "umount --force $homes; rpc.nfsd 0" || true
}
