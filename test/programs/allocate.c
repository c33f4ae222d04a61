/* allocate MIB: touches that much memory, to meet or stay below a job's limit. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: allocate MIB\n");
        return 2;
    }
    size_t size = strtoul(argv[1], NULL, 10) << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("allocate");
        return 1;
    }
    for (size_t offset = 0; offset < size; offset += 4096)
        memory[offset] = 1;
    return 0;
}
