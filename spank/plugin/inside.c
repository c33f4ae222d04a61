/* The attempt in which an srun or an sbatch runs. */
#include "plugin/plugin.h"

#include "format/fields.h"
#include "format/workdir.h"
#include "node/launch.h"

#include <stdlib.h>

bool inside_attempt(char attempt[PATH_MAX], char dir[PATH_MAX])
{
    const char *packed = getenv(CX_STEP_VARIABLE);
    struct cx_list fields = {0};
    bool found =
        packed && cx_fields_parse_packed(packed, &fields) == 0 && cx_fields_get(&fields, "dir");
    if (found) {
        cx_path(dir, "%s", cx_fields_get(&fields, "dir"));
        cx_attempt_path(attempt, dir, (int)cx_fields_number(&fields, "attempt"));
    }
    cx_list_free(&fields);
    return found;
}
