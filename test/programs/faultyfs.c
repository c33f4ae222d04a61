/* faultyfs BACKING CONTROL MOUNTPOINT: shows BACKING as a shared file system on a bad day would.
 *
 * It always denies root, as NFS with root squash does, and notes each try in CONTROL/root. These
 * files in CONTROL switch on more; the first three hold the name of the program that suffers:
 *
 *   hang    no call returns, and not even SIGKILL helps
 *   stall   no call returns until the caller gets a signal, as on a hard NFS mount
 *   quota   close() fails with EDQUOT, and what was written is lost
 *   late    other hosts see a new name only after some seconds, and a signature after its record
 *   bare    there are no links, hard or symbolic
 *
 * CONTROL/hit appears once a fault has struck. */
#define FUSE_USE_VERSION 31
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif

#include <dirent.h>
#include <errno.h>
#include <fuse3/fuse.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

enum {
    LATE_SECONDS = 3,
    REMEMBERED = 256
};

static int control;

static struct novelty {
    char path[PATH_MAX];
    ino_t host;
    time_t visible;
} novelties[REMEMBERED];
static unsigned novelty_count;
static pthread_mutex_t novelty_lock = PTHREAD_MUTEX_INITIALIZER;

/* What the kernel knows of the process that made this thread's request. */
static _Thread_local struct {
    char name[32];
    ino_t host;
} caller;

static void read_word(int directory, const char *path, char *word, size_t size)
{
    int fd = openat(directory, path, O_RDONLY);
    ssize_t got = fd < 0 ? 0 : read(fd, word, size - 1);
    word[got < 0 ? 0 : got] = '\0';
    word[strcspn(word, "\n")] = '\0';
    if (fd >= 0)
        close(fd);
}

static void note(const char *file, const char *path)
{
    int fd = openat(control, file, O_WRONLY | O_CREAT | O_APPEND, 0666);
    dprintf(fd, "%s %s\n", caller.name, path);
    close(fd);
}

static void identify_caller(void)
{
    char path[64];
    struct stat status;
    setfsuid(0);
    snprintf(path, sizeof path, "/proc/%d/comm", fuse_get_context()->pid);
    read_word(AT_FDCWD, path, caller.name, sizeof caller.name);
    snprintf(path, sizeof path, "/proc/%d/ns/uts", fuse_get_context()->pid);
    caller.host = stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool suffers(const char *fault)
{
    char name[sizeof caller.name];
    read_word(control, fault, name, sizeof name);
    return name[0] && strncmp(name, caller.name, 15) == 0; /* the kernel keeps 15 bytes */
}

/* Acts with the caller's rights from here on. False, with errno set, if the call must fail. */
static bool admit(const char *path)
{
    const struct fuse_context *context = fuse_get_context();
    identify_caller();
    if (context->uid == 0) {
        note("root", path);
        errno = EACCES;
        return false;
    }
    if (suffers("hang") || suffers("stall"))
        note("hit", path);
    while (suffers("hang") || (suffers("stall") && !fuse_interrupted()))
        usleep(200000);
    if (suffers("stall")) {
        errno = EINTR;
        return false;
    }
    setfsgid(context->gid);
    setfsuid(context->uid);
    return true;
}

static int answer(ssize_t result)
{
    return result < 0 ? -errno : (int)result;
}

/* The same for a call that makes the name `path`. */
static int made(int result, const char *path)
{
    if (result < 0)
        return -errno;
    if (faccessat(control, "late", F_OK, 0) == 0) {
        pthread_mutex_lock(&novelty_lock);
        struct novelty *novelty = &novelties[novelty_count++ % REMEMBERED];
        snprintf(novelty->path, sizeof novelty->path, "%s", path);
        novelty->host = caller.host;
        novelty->visible = time(NULL) + LATE_SECONDS * (strstr(path, ".minisig") ? 2 : 1);
        pthread_mutex_unlock(&novelty_lock);
    }
    return 0;
}

static bool is_hidden(const char *path)
{
    bool hidden = false;
    pthread_mutex_lock(&novelty_lock);
    for (const struct novelty *novelty = novelties; novelty < novelties + REMEMBERED; novelty++)
        hidden |= novelty->visible > time(NULL) && novelty->host != caller.host &&
                  strcmp(novelty->path, path) == 0;
    pthread_mutex_unlock(&novelty_lock);
    if (hidden)
        note("hit", path);
    return hidden;
}

/* The backing directory is the current one. */
static const char *backing(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    if (file)
        return answer(fstat((int)file->fh, status));
    if (!admit(path))
        return -errno;
    return is_hidden(path) ? -ENOENT : answer(lstat(backing(path), status));
}

static int on_readlink(const char *path, char *target, size_t size)
{
    memset(target, 0, size);
    return admit(path) && readlink(backing(path), target, size - 1) >= 0 ? 0 : -errno;
}

static int on_readdir(const char *path, void *listing, fuse_fill_dir_t fill, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    DIR *directory = admit(path) ? opendir(backing(path)) : NULL;
    if (!directory)
        return -errno;
    for (const struct dirent *entry = NULL; (entry = readdir(directory));) {
        char below[PATH_MAX];
        snprintf(below, sizeof below, "%s/%s", path[1] ? path : "", entry->d_name);
        if (!is_hidden(below))
            fill(listing, entry->d_name, NULL, 0, 0);
    }
    return answer(closedir(directory));
}

static int on_mkdir(const char *path, mode_t mode)
{
    return made(admit(path) ? mkdir(backing(path), mode) : -1, path);
}

static bool lacks_links(void)
{
    return faccessat(control, "bare", F_OK, 0) == 0;
}

static int on_symlink(const char *target, const char *path)
{
    if (lacks_links())
        return -EOPNOTSUPP;
    return made(admit(path) ? symlink(target, backing(path)) : -1, path);
}

static int on_link(const char *from, const char *to)
{
    if (lacks_links())
        return -EOPNOTSUPP;
    return made(admit(to) ? link(backing(from), backing(to)) : -1, to);
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    return flags ? -EINVAL : made(admit(to) ? rename(backing(from), backing(to)) : -1, to);
}

static int on_remove(const char *path)
{
    return answer(admit(path) ? remove(backing(path)) : -1);
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    (void)file;
    return answer(admit(path) ? chmod(backing(path), mode) : -1);
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    if (file)
        return answer(ftruncate((int)file->fh, size));
    return answer(admit(path) ? truncate(backing(path), size) : -1);
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    if (file)
        return answer(futimens((int)file->fh, times));
    return answer(admit(path) ? utimensat(AT_FDCWD, backing(path), times, AT_SYMLINK_NOFOLLOW)
                              : -1);
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    int fd = admit(path) ? open(backing(path), file->flags & ~O_CREAT, 0) : -1;
    file->fh = (uint64_t)fd;
    return fd < 0 ? -errno : 0;
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int fd = admit(path) ? open(backing(path), file->flags | O_CREAT, mode) : -1;
    file->fh = (uint64_t)fd;
    return made(fd, path);
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    return answer(pread((int)file->fh, bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)path;
    return answer(pwrite((int)file->fh, bytes, size, offset));
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    int fd = (int)file->fh;
    identify_caller();
    if (!suffers("quota") || lseek(fd, 0, SEEK_END) == 0 || ftruncate(fd, 0) < 0)
        return 0;
    note("hit", path ? path : "");
    return -EDQUOT;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return answer(close((int)file->fh));
}

/* All hosts share this kernel, so it must cache nothing. */
static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
    /* Without this, libfuse 3.17 hears of no interruption. It tells the thread with USR1. */
    config->intr = 1;
    (void)signal(SIGUSR1, SIG_IGN);
    config->use_ino = config->hard_remove = config->direct_io = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .readlink = on_readlink,
        .readdir = on_readdir,
        .mkdir = on_mkdir,
        .symlink = on_symlink,
        .link = on_link,
        .rename = on_rename,
        .unlink = on_remove,
        .rmdir = on_remove,
        .chmod = on_chmod,
        .truncate = on_truncate,
        .utimens = on_utimens,
        .open = on_open,
        .create = on_create,
        .read = on_read,
        .write = on_write,
        .flush = on_flush,
        .release = on_release,
    };
    if (argc != 4) {
        fputs("usage: faultyfs BACKING CONTROL MOUNTPOINT\n", stderr);
        return 2;
    }
    /* Not fuse_main(), which leaves the current directory. */
    struct fuse_args arguments = FUSE_ARGS_INIT(2, ((char *[]){argv[0], "-oallow_other", NULL}));
    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof operations, NULL);
    control = open(argv[2], O_RDONLY | O_DIRECTORY);
    umask(0);
    if (!fuse || control < 0 || chdir(argv[1]) < 0 || fuse_mount(fuse, argv[3]) < 0) {
        perror("faultyfs");
        return 1;
    }
    puts("mounted");
    return fflush(stdout) != 0 || fuse_loop_mt(fuse, 0) != 0;
}
