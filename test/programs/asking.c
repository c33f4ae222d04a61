/* Asks libclustrix whether to stop, until it is to. */
#include <clustrix.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
    struct clustrix_self *self = NULL;
    struct clustrix *context = clustrix_context_new();
    if (clustrix_self_open(context, &self) != CLUSTRIX_OK)
        return 1;
    fputs("is ready\n", stderr);
    while (!clustrix_self_stop_requested(self))
        usleep(50000);
    clustrix_self_free(self);
    clustrix_context_free(context);
    return 0;
}
