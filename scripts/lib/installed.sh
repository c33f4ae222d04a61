# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/test-install
# What must hold of clustrix however it was installed.

# From here on, changes to the system stay in this mount namespace.
overlay_system() {
    local place layer
    is_isolated || die "refusing to change this machine"
    mount --mkdir -t tmpfs tmpfs "$stage/overlay"
    for place in /usr /etc /var/lib /var/log /var/cache; do
        layer=$stage/overlay/${place##*/}
        mkdir -p "$layer"/{upper,work}
        mount -t overlay -o "lowerdir=$place,upperdir=$layer/upper,workdir=$layer/work" \
            overlay "$place"
    done
}

exported_by() {
    nm -D --defined-only --without-symbol-versions "$1" | awk '$2 != "A" { print $3 }' | sort
}

# require_exports LIBDIR INCLUDEDIR. The plugin shares one namespace with all of Slurm's symbols.
require_exports() {
    local plugin=$1/slurm/spank_clustrix.so extra
    exported_by "$plugin" | grep -x slurm_spank_init
    extra=$(exported_by "$plugin" |
        sed -E '/^(slurm_spank_.*|plugin_(name|type|version)|spank_plugin_version)$/d')
    [[ ! $extra ]] || die "the plugin also exports: $extra"
    if objdump -p "$plugin" | grep -E 'NEEDED.*(slurm|sodium|cjson)'; then
        die "the plugin brings a library into slurmstepd"
    fi
    diff <(cc -E -P "$2/clustrix.h" | sed '/^typedef/d' | grep -Po '\bclustrix_\w+(?=\()' | sort -u) \
        <(exported_by "$1/libclustrix.so") || die "libclustrix and clustrix.h differ"
}

build_examples() {
    local source flags built=0
    read -ra flags < <(pkg-config --cflags --libs clustrix)
    while read -r source; do
        cc -Wall -Werror -o "$stage/example" "$source" "${flags[@]}"
        built=$((built + 1))
    done < <(find "$1" -name '*.c')
    ((built > 0)) || die "$1 has no example in C"
}

# run_main_job BINDIR PLUGSTACK-LINE: warned, saved, requeued, resumed, signed, verified.
run_main_job() {
    local job cluster=$stage/clusters/main
    local alice=("$top/scripts/cluster" as "$cluster" alice)
    "$1/clustrix" keygen
    "$top/scripts/cluster" up "$cluster" --owner $$ --path "$1" --plugstack "$2"
    "${alice[@]}" tee job.sh <<'END'
#!/bin/bash
[ "$CLUSTRIX_RESUME" ] && exec cp "$CLUSTRIX_RESUME" "$CLUSTRIX_RESULT"
trap 'echo saved >"$CLUSTRIX_CHECKPOINT"; exit 85' USR1
sleep 600 &
wait
END
    job=$("${alice[@]}" sbatch --parsable --clustrix --time=1 --clustrix-warn=55s job.sh)
    if ! "${alice[@]}" clustrix wait "$job" --timeout 4m; then
        tail -n 20 "$cluster"/home/alice/slurm-*.out "$cluster"/log/n1.log
        die "the main job did not succeed"
    fi
    "${alice[@]}" clustrix verify "$job"
    [[ $("${alice[@]}" clustrix result "$job") == saved ]] || die "the job did not resume"
    "$top/scripts/cluster" down "$cluster"
}
