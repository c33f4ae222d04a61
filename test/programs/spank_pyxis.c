/* A SPANK plugin with the name and the option of pyxis, which does nothing else. */
#include <slurm/spank.h>
#include <stddef.h>

SPANK_PLUGIN(pyxis, 1)

int slurm_spank_init(spank_t spank, int count, char **arguments)
{
    (void)count, (void)arguments;
    static struct spank_option image = {"container-image", "IMAGE", "An image.", 1, 0, NULL};
    return spank_option_register(spank, &image) == ESPANK_SUCCESS ? 0 : -1;
}
