# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/cluster
# The files in $dir/etc, and the users' homes.

# Five ports in a row: controller, three nodes, slurmdbd. Below the ephemeral range.
choose_ports() {
    port=6817
    has namespaces && return
    while port=$((10000 + SRANDOM % 2000 * 10)); do
        [[ $(ss -Hatn "sport >= :$port and sport <= :$((port + 4))") ]] || return 0
    done
}

# Of lines that set the same thing, the last one takes the place of the first.
last_setting_wins() {
    awk '{
        key = tolower($1)
        if (key !~ /^(nodename|partitionname)=/) sub(/=.*/, "", key)
        if (key == "include" || !(key in place)) place[key] = ++count
        line[place[key]] = $0
    }
    END { for (i = 1; i <= count; i++) print line[i] }'
}

slurm_settings() {
    local node head=head
    has namespaces || head=$(hostname -s)
    cat <<END
ClusterName=test
SlurmctldHost=$head($(address_of head))
SlurmctldPort=$port
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
SlurmctldPidFile=$dir/run/slurmctld.pid
SlurmctldLogFile=$dir/log/slurmctld.log
SlurmdPidFile=$dir/run/%n.pid
SlurmdLogFile=$dir/log/%n.log
SlurmdSpoolDir=$dir/spool/%n
StateSaveLocation=$dir/state
PlugStackConfig=$dir/etc/plugstack.conf
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/$proctrack
# A requeued job waits for its credential to expire: 6 s in place of 121.
AuthInfo=socket=$dir/run/munge,cred_expire=5
# The nodes read a file of their own: see node_settings.
DebugFlags=NO_CONF_HASH
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=2
KillWait=8
MinJobAge=3600
SlurmdTimeout=15
ReturnToService=2
MaxArraySize=10001
MaxJobCount=50000
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
# The nodes claim far more than the machine has, so that jobs which mostly wait run side by side.
SlurmdParameters=config_overrides
END
    for node in "${NODES[@]}"; do
        echo "NodeName=$node NodeAddr=$(address_of "$node") Port=$((port + ${node#n}))" \
            "CPUs=64 RealMemory=128000"
    done
    cat <<END
PartitionName=main Nodes=ALL MaxTime=600 PriorityTier=1 GraceTime=10 Default=YES
PartitionName=abrupt Nodes=ALL MaxTime=600 PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
END
    if has cgroups; then echo TaskPlugin=task/cgroup; fi
    # Listen on the configured address, 127.0.0.1, and not on every interface.
    has namespaces || echo CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
    if [[ $accounting ]]; then accounting_settings; fi
}

# A node refuses a step whose credential is older than cred_expire. On a busy machine a launch can
# take more than 5 s, so the nodes keep Slurm's default.
node_settings() {
    sed 's/,cred_expire=5$//' "$dir/etc/slurm.conf"
}

cgroup_settings() {
    if is_cgroup_v2; then
        printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes
    else
        echo CgroupPlugin=cgroup/v1
    fi
    printf '%s\n' ConstrainRAMSpace=yes ConstrainSwapSpace=yes
}

# The head binds these over the machine's files, where only the cluster sees them.
write_accounts() {
    local file user host id=60100
    for file in passwd group; do
        grep -Ev "^($(IFS=\| && echo "${USERS[*]}")):" "/etc/$file" >"$dir/etc/$file"
    done
    for user in "${USERS[@]}"; do
        id=$((id + 1))
        echo "$user:*:$id:$id::$homes/$user:/bin/bash" >>"$dir/etc/passwd"
        echo "$user:*:$id:" >>"$dir/etc/group"
        chown -R "$id:$id" "$dir/home/$user"
    done
    echo 127.0.0.1 localhost >"$dir/etc/hosts"
    for host in head "${NODES[@]}"; do echo "$(address_of "$host") $host"; done >>"$dir/etc/hosts"
}

write_config() {
    local user port
    choose_ports
    { slurm_settings && printf '%s\n' "${conf[@]}"; } | last_setting_wins >"$dir/etc/slurm.conf"
    node_settings >"$dir/etc/node.conf"
    if has cgroups; then
        { cgroup_settings && printf '%s\n' "${cgroup_conf[@]}"; } |
            last_setting_wins >"$dir/etc/cgroup.conf"
    fi
    printf '%s\n' "${plugstack[@]}" >"$dir/etc/plugstack.conf"
    if [[ $accounting ]]; then write_accounting_config; fi
    if [[ $federation ]]; then write_sibling_config; fi
    for user in "${USERS[@]}" root; do
        # With .clustrix in it, a one-user cluster keeps out of the real home.
        mkdir -p "$dir/home/$user/.clustrix"
        # Where a job submitted with --export=NONE gets its environment.
        printf 'export %q\n' PATH="$user_path" "${user_env[@]}" >"$dir/home/$user/.profile"
    done
    if has namespaces; then write_accounts; fi
}
