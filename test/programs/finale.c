/* finale each|shared: an MPI program that is warned just before its end, and finishes. Each rank
 * writes its number, to part.RANK or with MPI-IO to `parts`. Rank 0 creates $CLUSTRIX_DONE. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t warned;

static void on_warning(int signal_number)
{
    (void)signal_number;
    warned = 1;
}

static void write_line(MPI_Comm writers, const char *name, int place, int rank)
{
    const char line[] = {(char)('0' + rank), '\n'};
    MPI_File file;
    MPI_File_open(writers, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, (MPI_Offset)place * 2, line, 2, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    int rank = 0;
    char name[32];
    const char *done = getenv("CLUSTRIX_DONE");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    signal(SIGUSR1, on_warning);
    fprintf(stderr, "rank %d is ready\n", rank);
    for (int seconds = 0; !warned && seconds < 60; seconds++)
        sleep(1);
    snprintf(name, sizeof name, "part.%d", rank);
    if (strcmp(argv[1], "shared") == 0)
        write_line(MPI_COMM_WORLD, "parts", rank, rank);
    else
        write_line(MPI_COMM_SELF, name, 0, rank);
    MPI_Barrier(MPI_COMM_WORLD);
    FILE *file = rank == 0 && done ? fopen(done, "w") : NULL;
    if (file)
        fclose(file);
    return MPI_Finalize();
}
