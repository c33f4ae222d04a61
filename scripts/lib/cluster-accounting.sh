# shellcheck shell=bash disable=SC2154  # the settings belong to scripts/cluster
# slurmdbd and its MariaDB, on the head. The database has a private socket and no port.

accounting_settings() {
    cat <<END
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=$(address_of head)
AccountingStoragePort=$((port + 4))
AccountingStoragePass=$dir/run/munge
AccountingStorageEnforce=associations,limits,qos
JobAcctGatherType=jobacct_gather/linux
END
}

write_accounting_config() {
    install -m 600 /dev/stdin "$dir/etc/slurmdbd.conf" <<END
AuthInfo=socket=$dir/run/munge
DbdHost=localhost
DbdPort=$((port + 4))
SlurmUser=$(id -un)
PidFile=$dir/run/slurmdbd.pid
LogFile=$dir/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser=root
END
}

boot_accounting() {
    local data=$dir/state/mariadb
    local options=(--no-defaults --datadir="$data" --user="$(id -un)" --innodb-log-file-size=8M
        --innodb-flush-log-at-trx-commit=0 --innodb-file-per-table=0 --debug-no-sync)
    mkdir -m 700 "$data"
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db \
        --skip-name-resolve >"$dir/log/mariadb.log"
    # Left to create it, slurmdbd reuses a failed connection, which libmariadb 3.4 cannot bear.
    mkdir "$data/slurm_acct_db"
    mariadbd "${options[@]}" --skip-networking --socket="$data/socket" 2>>"$dir/log/mariadb.log" &
    await MariaDB test -S "$data/socket"
    MYSQL_UNIX_PORT=$data/socket SLURM_CONF=$dir/etc/slurm.conf slurmdbd
}

# Both users are in the account "science", with the QOS "normal" and no limits yet.
register_accounts() {
    await slurmdbd is_listening "$(sed -n 's/^DbdPort=//p' "$dir/etc/slurmdbd.conf")"
    on head sacctmgr -Qi add cluster test ${federation:+other}
    on head sacctmgr -Qi add account science
    on head sacctmgr -Qi add user "${USERS[@]}" account=science
}
