#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    MAX_THREADS = 16
};

struct queue {
    void (*work)(size_t, void *);
    void *data;
    size_t count;
    atomic_size_t next;
};

static void *drain(void *data)
{
    struct queue *queue = data;
    for (size_t i = 0; (i = queue->next++) < queue->count;)
        queue->work(i, queue->data);
    return NULL;
}

static size_t usable_cpus(void)
{
    cpu_set_t set;
    /* The call fails where there are more CPUs than the set holds. */
    size_t cpus = sched_getaffinity(0, sizeof set, &set) ? MAX_THREADS : (size_t)CPU_COUNT(&set);
    return cpus < MAX_THREADS ? cpus : MAX_THREADS;
}

void cx_parallel(size_t count, size_t threads, void (*work)(size_t, void *), void *data)
{
    struct queue queue = {.work = work, .data = data, .count = count};
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    if (threads > 1 && count > 1) {
        size_t cpus = usable_cpus();
        sigset_t all;
        sigset_t before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        while (started + 1 < threads && started + 1 < cpus && started + 1 < count &&
               pthread_create(&helpers[started], NULL, drain, &queue) == 0)
            started++;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    drain(&queue);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
