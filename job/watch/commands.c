#include "watch/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_COMMANDS = 4096, /* at once; only the pages that are used take memory */
    COUNTERS = 509,
};

static struct table {
    struct shell shell; /* only where the shepherd shares the table */
    _Atomic int used;   /* no slot from here on has ever been taken */
    _Atomic int runs[COUNTERS];
    _Atomic int total;
    _Atomic int listings[COUNTERS];
    _Atomic pid_t pids[MAX_COMMANDS]; /* 0 for a free slot */
    struct command commands[MAX_COMMANDS];
} * table;

static bool map(int fd)
{
    int flags = MAP_SHARED | MAP_NORESERVE | (fd < 0 ? MAP_ANONYMOUS : 0);
    void *memory = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, flags, fd, 0);
    table = memory == MAP_FAILED ? NULL : memory;
    return table != NULL;
}

bool commands_create(int fd)
{
    return ftruncate(fd, sizeof *table) == 0 && map(fd);
}

/* The variable may have come through a static shell to one whose parent is not the shepherd. */
static int open_shared(const char *number)
{
    char buffer[64] = "";
    struct text path = {buffer, 0, sizeof buffer};
    text_add(&path, "/proc/");
    text_add_number(&path, getppid());
    text_add(&path, "/fd/");
    text_add(&path, number);
    int fd = open(buffer, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || lseek(fd, 0, SEEK_END) == sizeof *table)
        return fd;
    close(fd);
    return -1;
}

bool commands_begin(const char *shared, const struct shell *shell)
{
    int fd = shared ? open_shared(shared) : -1;
    bool is_mapped = map(fd);
    if (fd >= 0 && is_mapped)
        table->shell = *shell;
    if (fd >= 0)
        close(fd);
    return is_mapped;
}

const struct shell *commands_shell(void)
{
    return &table->shell;
}

struct command *command_find(pid_t pid)
{
    for (int i = 0; table && i < table->used; i++)
        if (table->pids[i] == pid)
            return &table->commands[i];
    return NULL;
}

static bool take_slot(int index, pid_t owner, pid_t pid)
{
    if (!atomic_compare_exchange_strong(&table->pids[index], &owner, pid))
        return false;
    for (int used = table->used; used <= index;)
        atomic_compare_exchange_strong(&table->used, &used, index + 1);
    return true;
}

struct command *command_add(pid_t pid)
{
    struct command *known = command_find(pid);
    if (known)
        return known;
    for (int i = 0; i < MAX_COMMANDS; i++)
        if (table->pids[i] == 0 && take_slot(i, 0, pid))
            return &table->commands[i];
    /* A command that has outlived its subshell was reaped by somebody else. */
    for (int i = 0; i < MAX_COMMANDS; i++) {
        pid_t owner = table->pids[i];
        bool is_gone = syscall(SYS_kill, owner, 0) < 0 && errno == ESRCH;
        if (is_gone && take_slot(i, owner, pid))
            return &table->commands[i];
    }
    return NULL;
}

void command_remove(const struct command *command)
{
    table->pids[command - table->commands] = 0;
}

int command_count_run(uint32_t hash)
{
    return ++table->runs[hash % COUNTERS];
}

int commands_count_start(void)
{
    return ++table->total;
}

int commands_count_listing(uint32_t hash)
{
    return ++table->listings[hash % COUNTERS];
}
