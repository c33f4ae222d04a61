# shellcheck shell=bash disable=SC2154  # $top, the checkout, belongs to the caller
# The stage: a temporary directory that every user can read, with clustrix installed in prefix/,
# a copy of the checkout in source/, and clusters in clusters/.

# shellcheck source=scripts/lib/mounts.sh
. "$top/scripts/lib/mounts.sh"

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Runs the calling script again in a mount namespace of its own, where that is allowed.
isolate() {
    if ! is_isolated && ((EUID == 0)) && unshare --mount true 2>/dev/null; then
        CLUSTRIX_ISOLATED=$$ exec unshare --mount "$0" "$@"
    fi
}

is_isolated() {
    [[ ${CLUSTRIX_ISOLATED:-} == "$$" ]]
}

# The prefix is compiled in, so a stage that always has the same path lets a build be reused.
# A namespace gives each run its own stage at that path; without one, runs take turns.
open_stage() {
    if is_isolated; then
        storage=$(mktemp -d /var/tmp/clustrix-test.XXXXXX)
        stage=/home/clustrix-test
        graft_into_home "$storage" "${stage##*/}"
        # What a test mounts appears in the clusters too.
        mount --make-shared "$stage"
    else
        stage=${XDG_CACHE_HOME:-$HOME/.cache}/clustrix-test
        storage=$stage
        mkdir -p "${stage%/*}"
        exec 8<"${stage%/*}"
        flock 8
        close_stage
        mkdir "$stage"
    fi
    trap close_stage EXIT
    chmod 755 "$stage"
    mkdir "$stage/clusters"
    prefix=$stage/prefix
}

close_stage() {
    local settings
    for settings in "$stage"/clusters/*/settings; do
        [[ ! -e $settings ]] || "$top/scripts/cluster" down "${settings%/*}" || true
    done
    if is_isolated; then umount --lazy "$stage"; fi
    rm -rf --one-file-system "$storage"
}

# quietly LOG COMMAND...: shows the output only if COMMAND fails.
quietly() {
    local log=$1
    shift
    "$@" >"$log" 2>&1 && return
    tail -n 60 "$log" >&2
    echo "failed: $*" >&2
    return 1
}

# Building from a copy keeps the checkout clean, and works even if that is configured in place.
copy_source() {
    rsync -rlpc --chmod=a+rX --delete-after --exclude=/.git --exclude=/build \
        --filter=':- .gitignore' "$top/" "$1/"
}

# configure_in NAME [CONFIGURE OPTION...]: brings $build up to date with the checkout, reusing what
# is there. It stays locked until release_build.
configure_in() {
    build=$top/build/$1
    shift
    local recipe options=(--prefix="$prefix" --sysconfdir="$prefix/etc" "$@")
    mkdir -p "$build"
    exec 9<"$build"
    flock 9
    copy_source "$build/source"
    recipe="${options[*]} $(cksum <"$top/configure.ac")"
    [[ $(cat "$build/recipe" 2>/dev/null) != "$recipe" ]] || return 0
    echo "Configuring in ${build#"$top"/}"
    rm -rf "$build"/{objects,recipe}
    mkdir "$build/objects"
    quietly "$build/log" autoreconf -fi "$build/source" &&
        quietly "$build/log" env -C "$build/objects" ../source/configure "${options[@]}" &&
        echo "$recipe" >"$build/recipe"
}

build_in() {
    configure_in "$@"
    quietly "$build/log" make -s -C "$build/objects" -j"$(nproc)" install
}

release_build() {
    exec 9<&-
}

make_site_key() {
    quietly "$stage/keygen.log" "$prefix/bin/clustrix" keygen
}
