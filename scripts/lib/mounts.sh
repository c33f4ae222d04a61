# shellcheck shell=bash
# Rearranges the file tree. Only for a process that has a mount namespace of its own.

# cover PLACE OPTIONS [KEEP...]: an empty tmpfs on PLACE, in which each KEEP stays where it was.
cover() {
    local place=$1 options=$2 keep below
    shift 2
    exec {below}<"$place"
    mount -t tmpfs -o "$options" tmpfs "$place"
    for keep; do
        [[ $keep == "$place"/* ]] || continue
        mkdir -p "$keep"
        mount --no-canonicalize --rbind "/proc/self/fd/$below/${keep#"$place"/}" "$keep"
    done
    exec {below}<&-
}

# graft_into_home DIR NAME: shows DIR as /home/NAME, without writing to the machine's /home.
# Jobs need such a place, since clustrix warns about work directories in /tmp and the like.
graft_into_home() {
    local present
    mapfile -d '' present < <(find /home/ -mindepth 1 -maxdepth 1 -xtype d ! -name "$2" -print0)
    cover /home mode=755 "${present[@]}"
    mkdir "/home/$2"
    mount --bind "$1" "/home/$2"
}
