/* Faults on purpose, to show that the sanitizers' reports reach scripts/test. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

int commit_fault(const char *kind);

int commit_fault(const char *kind)
{
    size_t length = strlen(kind);
    if (strcmp(kind, "heap-buffer-overflow") != 0)
        return INT_MAX + (int)length;
    char *block = calloc(length, 1);
    int beyond = block && block[length];
    free(block);
    return beyond;
}

int main(int argc, char **argv)
{
    return argc == 2 && commit_fault(argv[1]);
}
