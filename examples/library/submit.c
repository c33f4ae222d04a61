/* Submits a script, waits for it, verifies its outputs, and prints its value.
 *
 *   cc submit.c $(pkg-config --cflags --libs clustrix) -o submit
 *   ./submit job.sh --time=10 */
#include <clustrix.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: submit SCRIPT [SBATCH OPTION...]\n", stderr);
        return CLUSTRIX_INVALID;
    }
    struct clustrix *context = clustrix_context_new();
    struct clustrix_request *request = context ? clustrix_request_new(context) : NULL;
    struct clustrix_job *job = NULL;
    char *value = NULL;
    size_t size = 0;
    if (!request) {
        clustrix_context_free(context);
        return CLUSTRIX_SYSTEM;
    }

    int code = clustrix_request_set_script(request, argv[1]);
    for (int i = 2; i < argc && code == CLUSTRIX_OK; i++)
        code = clustrix_request_add_option(request, argv[i], NULL);
    if (code == CLUSTRIX_OK)
        code = clustrix_submit(request, &job);
    if (code == CLUSTRIX_OK) {
        fprintf(stderr, "job %s in %s\n", clustrix_job_id(job), clustrix_job_directory(job));
        code = clustrix_job_wait(job, -1);
    }
    if (code == CLUSTRIX_OK)
        code = clustrix_job_verify(job);
    if (code == CLUSTRIX_OK)
        code = clustrix_job_read_value(job, &value, &size);

    if (code == CLUSTRIX_OK)
        fwrite(value, 1, size, stdout);
    else
        fprintf(stderr, "%s\n", clustrix_message(context));
    clustrix_free(value);
    clustrix_job_free(job);
    clustrix_request_free(request);
    clustrix_context_free(context);
    return code;
}
