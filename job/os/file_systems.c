#include "os/file_systems.h"

#include "base/proc.h"
#include "core/source.h"

#include <linux/magic.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    LUSTRE_MAGIC = 0x0BD00BD0,
    ZFS_MAGIC = 0x2FC12FC1,
};

bool file_system_counts_writes(const char *directory)
{
    static const uint32_t counting[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                        NFS_SUPER_MAGIC, LUSTRE_MAGIC};
    struct statfs system = {0};
    statfs(directory, &system);
    for (size_t i = 0; i < CX_COUNT(counting); i++)
        if ((uint32_t)system.f_type == counting[i])
            return true;
    return false;
}

bool file_system_is_local(int fd, const char *shared)
{
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
        ZFS_MAGIC,        TMPFS_MAGIC,     RAMFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    struct stat file;
    struct stat other;
    if (fstatfs(fd, &system) < 0 || fstat(fd, &file) < 0 || stat(shared, &other) < 0)
        return false;
    for (size_t i = 0; i < CX_COUNT(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return file.st_dev != other.st_dev;
    return false;
}

static void add_if_uncounted(struct cx_list *directories, const char *path)
{
    if (path && access(path, W_OK) == 0 && !file_system_counts_writes(path))
        cx_list_add(directories, path);
}

/* Shared disks are known by their type alone, since a look at one can hang. */
bool file_systems_list_uncounted(struct cx_list *directories)
{
    static const char *const shared[] = {"gpfs", "beegfs", "panfs",    "wekafs", "pvfs2",  "ceph",
                                         "zfs",  "9p",     "virtiofs", "fuse",   "fuse.*", NULL};
    add_if_uncounted(directories, "/tmp");
    add_if_uncounted(directories, getenv("TMPDIR"));
    FILE *table = setmntent(CX_HOST_ROOT "/proc/self/mounts", "re");
    if (!table)
        return false;
    bool is_all = true;
    for (const struct mntent *mount; is_all && (mount = getmntent(table));) {
        if (strcmp(mount->mnt_type, "tmpfs") == 0)
            add_if_uncounted(directories, mount->mnt_dir);
        is_all = !hasmntopt(mount, MNTOPT_RW) || !source_line_fits(mount->mnt_type, shared);
    }
    endmntent(table);
    return is_all;
}
