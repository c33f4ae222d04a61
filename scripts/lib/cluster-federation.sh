# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/cluster
# A second cluster, "other", whose controller is on the head too. It has n3, and "test" the rest.

SIBLING_NODE=n3

# Splits the settings that write_config has made for one cluster.
write_sibling_config() {
    local file
    mkdir "$dir"/{etc,state}/other
    for file in slurm.conf node.conf; do
        sed -E -e 's/^ClusterName=.*/ClusterName=other/' \
            -e "s/^SlurmctldPort=.*/SlurmctldPort=$((port + 5))/" \
            -e 's#^(Slurmctld(Pid|Log)File=.*)/slurmctld#\1/other#' \
            -e 's#^StateSaveLocation=.*#&/other#' \
            -e "/^NodeName=/{/^NodeName=$SIBLING_NODE /!d}" "$dir/etc/$file" >"$dir/etc/other/$file"
        sed -i "/^NodeName=$SIBLING_NODE /d" "$dir/etc/$file"
    done
    if has cgroups; then cp "$dir/etc/cgroup.conf" "$dir/etc/other/"; fi
}

# The directory of a node's settings.
settings_of() {
    if [[ $federation && $1 == "$SIBLING_NODE" ]]; then
        echo "$dir/etc/other"
    else
        echo "$dir/etc"
    fi
}

is_federated() {
    [[ $(on head scontrol show federation) == *"PersistConnSend/Recv:Yes/Yes Synced:Yes"* ]]
}

both_have_registered() {
    [[ $(on head sacctmgr -nP show clusters format=ControlPort | grep -c '^[1-9]') == 2 ]]
}

start_sibling() {
    on head env SLURM_CONF="$dir/etc/other/slurm.conf" slurmctld
    await "the second controller" is_listening \
        "$(sed -n 's/^SlurmctldPort=//p' "$dir/etc/other/slurm.conf")"
    # While they are registering, slurmdbd may refuse a federation, or even end.
    await "both controllers to register" both_have_registered
    on head sacctmgr -Qi add federation both clusters=test,other
    await "the federation" is_federated
}
