/* What can be seen of a site from this machine. */
#include "doctor/doctor.h"

#include "base/directory.h"
#include "base/text.h"
#include "format/sitekey.h"
#include "format/spec.h"
#include "slurm/ask.h"
#include "slurm/quantity.h"

#include <errno.h>
#include <glob.h>
#include <mntent.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    CONFIG_LIMIT = 1 << 20,
    MOST_INCLUDES = 4
};

static const char *adopt(struct cx_site_facts *facts, char *text)
{
    if (text)
        cx_list_adopt(&facts->strings, text);
    return facts->strings.failed ? NULL : text;
}

static const char *keep(struct cx_site_facts *facts, const char *text)
{
    cx_list_add(&facts->strings, text);
    return facts->strings.failed ? NULL : facts->strings.items[facts->strings.count - 1];
}

static void examine_slurm(struct clustrix *context, struct cx_site_facts *facts)
{
    char directory[PATH_MAX];
    char path[PATH_MAX];
    facts->config = adopt(facts, CX_ASK(context, "scontrol", "show", "config"));
    if (!facts->config) {
        facts->slurm_trouble = keep(facts, clustrix_message(context));
        return;
    }
    facts->partitions = adopt(facts, CX_ASK(context, "scontrol", "-o", "show", "partition"));
    facts->federation = adopt(facts, CX_ASK(context, "scontrol", "show", "federation"));
    if (strstr(cx_config_value(facts->config, "PreemptType").text, "qos"))
        facts->qos = adopt(facts, CX_ASK(context, "sacctmgr", "-nP", "show", "qos",
                                         "format=Name,GraceTime,PreemptMode,Preempt"));
    struct cx_setting named = cx_config_value(facts->config, "PlugStackConfig");
    cx_path_parent(directory, cx_config_value(facts->config, "SLURM_CONF").text);
    cx_path(path, "%s/plugstack.conf", directory);
    facts->plugstack = keep(facts, named.text[0] == '/' ? named.text : path);
}

/* Finds a key= on the plugin's line. A relative include starts at the file that has it. */
static void read_plugstack(struct cx_site_facts *facts, const char *path, int depth)
{
    char directory[PATH_MAX];
    struct cx_buffer text = {0};
    cx_path_parent(directory, path);
    cx_file_read(path, CX_FILE_FOLLOW, CONFIG_LIMIT, &text);
    char *rest = text.data;
    for (char *line = NULL; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "#")] = '\0';
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        line += strspn(line, " ");
        if (strstr(line, "spank_clustrix") && cx_word_value(line, "key").text[0])
            facts->key_path = keep(facts, cx_word_value(line, "key").text);
        facts->has_pyxis |= strstr(line, "spank_pyxis") != NULL;
        if (!cx_starts_with(line, "include ") || depth >= MOST_INCLUDES)
            continue;
        line += strlen("include") + strspn(line + strlen("include"), " ");
        line[strcspn(line, " ")] = '\0';
        char pattern[PATH_MAX];
        glob_t files = {0};
        cx_path(pattern, "%s/%s", directory, line);
        glob(line[0] == '/' ? line : pattern, 0, NULL, &files);
        for (size_t i = 0; i < files.gl_pathc; i++)
            read_plugstack(facts, files.gl_pathv[i], depth + 1);
        globfree(&files);
    }
    cx_buffer_free(&text);
}

/* The options of the file system that holds `path`, which has no links in it; or NULL. */
static const char *find_mount_options(struct cx_site_facts *facts, const char *path)
{
    char strings[2 * PATH_MAX];
    struct mntent entry;
    const char *options = NULL;
    size_t longest = 0;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    while (mounts && getmntent_r(mounts, &entry, strings, sizeof strings)) {
        if (strlen(entry.mnt_dir) >= longest && cx_path_is_within(path, entry.mnt_dir)) {
            longest = strlen(entry.mnt_dir);
            options = keep(facts, entry.mnt_opts);
        }
    }
    if (mounts)
        endmntent(mounts);
    return options;
}

static void examine_file_system(struct cx_site_facts *facts, const char *directory)
{
    char real[PATH_MAX];
    char inside[PATH_MAX];
    char trial[PATH_MAX];
    if (realpath(directory, real))
        facts->root_options = find_mount_options(facts, real);
    cx_path(inside, "%s/link", directory);
    if (cx_path_temporary(trial, inside) < 0)
        return;
    facts->root_lacks_links = symlink(".", trial) < 0 && cx_lacks_links(errno);
    unlink(trial);
}

static void examine_kernel(struct cx_site_facts *facts)
{
    struct cx_buffer scope = {0};
    const char *options = find_mount_options(facts, "/proc");
    facts->hides_processes = options && strstr(options, "hidepid=");
    cx_file_read("/proc/sys/kernel/yama/ptrace_scope", 0, 16, &scope);
    facts->ptrace_scope = cx_count_parse(scope.data);
    cx_buffer_free(&scope);
}

static void examine_root(struct cx_site_facts *facts)
{
    char path[PATH_MAX];
    char below[PATH_MAX];
    struct cx_error error;
    /* It is made by the first job, so the nearest directory that exists has to allow that. */
    cx_path(path, "%s", facts->root);
    while (access(path, F_OK) < 0 && errno == ENOENT && strlen(path) > 1) {
        memcpy(below, path, sizeof below);
        cx_path_parent(path, below);
    }
    if (access(path, W_OK | X_OK) < 0) {
        cx_fail(&error, "cannot write to %s: %m", path);
        facts->root_trouble = keep(facts, error.message);
        return;
    }
    examine_file_system(facts, path);
}

static void examine_plugin(struct clustrix *context, const char *const *options,
                           struct cx_site_facts *facts)
{
    struct cx_list argv = {0};
    struct cx_spec spec;
    cx_list_add(&argv, "sbatch");
    cx_list_add(&argv, "--clustrix-show");
    for (const char *const *word = options; *word; word++)
        cx_list_add(&argv, *word);
    cx_list_add(&argv, "--wrap=true");
    char *shown = argv.failed ? NULL : cx_ask(context, (const char *const *)argv.items);
    cx_spec_init(&spec);
    if (!shown)
        facts->plugin_trouble = keep(facts, clustrix_message(context));
    else if (cx_spec_decode(&spec, shown, NULL) == 0 && spec.dir &&
             (facts->root = keep(facts, spec.dir)))
        examine_root(facts);
    cx_spec_free(&spec);
    cx_list_free(&argv);
    free(shown);

    char *version = CX_ASK(context, CX_LIBEXEC_DIR "/clustrix-notary", "--version");
    char *release = version ? strstr(version, " for Slurm ") : NULL;
    if (release) {
        release[strcspn(release, "\n")] = '\0';
        facts->built_for = keep(facts, release + strlen(" for Slurm "));
    }
    free(version);
}

static bool is_on_network(const char *path)
{
    /* NFS, Lustre, GPFS, BeeGFS, CephFS and SMB. */
    static const uint32_t kinds[] = {0x6969,     0x0bd00bd0, 0x47504653,
                                     0x19830326, 0x00c36400, 0xfe534d42};
    struct statfs disk;
    if (statfs(path, &disk) < 0)
        return false;
    for (size_t i = 0; i < CX_COUNT(kinds); i++)
        if ((uint32_t)disk.f_type == kinds[i])
            return true;
    return false;
}

static void examine_site_key(struct cx_site_facts *facts, const struct cx_keyring *ring,
                             uid_t owner)
{
    struct cx_error error;
    facts->key_absent = access(facts->key_path, F_OK) < 0;
    if (facts->key_absent)
        return;
    facts->key_on_network = is_on_network(facts->key_path);
    struct cx_secret_key *key = NULL;
    if (cx_site_key_check(facts->key_path, owner, &error) < 0 ||
        (geteuid() == owner && !(key = cx_site_key_load(facts->key_path, &error))))
        facts->key_trouble = keep(facts, error.message);
    if (key && !cx_keyring_find(ring, &key->id))
        facts->untrusted_key = keep(facts, cx_key_name(&key->id).text);
    sodium_free(key);
}

/* Whoever can add a key there can sign any record. */
static int check_trusted(const char *path, const struct stat *status, void *data)
{
    struct cx_site_facts *facts = data;
    struct cx_error error;
    struct cx_keyring one = {0};
    const char *suffix = strrchr(path, '.');
    if (!status || S_ISLNK(status->st_mode))
        return 0;
    if (status->st_mode & (S_IWGRP | S_IWOTH))
        cx_fail(&error, "others can write to %s, and so have their own key trusted", path);
    else if (!(status->st_mode & S_IROTH))
        cx_fail(&error, "users cannot read %s, and so cannot verify records", path);
    else if (!suffix || strcmp(suffix, ".pub") != 0 || cx_keyring_add_file(&one, path, &error) == 0)
        error.message[0] = '\0';
    cx_keyring_free(&one);
    facts->trusted_trouble = error.message[0] ? keep(facts, error.message) : NULL;
    return error.message[0] != '\0';
}

static void examine_keys(struct cx_site_facts *facts)
{
    struct cx_keyring ring = {0};
    struct cx_setting user = cx_config_value(facts->config, "SlurmdUser");
    const char *number = strchr(user.text, '(');
    cx_keyring_add_directory(&ring, CX_TRUSTED_DIR, NULL);
    facts->trusted_keys = ring.count;
    cx_tree_walk(CX_TRUSTED_DIR, check_trusted, facts);
    if (facts->key_path)
        examine_site_key(facts, &ring, (uid_t)cx_count_parse(number ? number + 1 : NULL));
    cx_keyring_free(&ring);
}

void cx_site_examine(struct clustrix *context, const char *const *options,
                     struct cx_site_facts *facts)
{
    *facts = (struct cx_site_facts){.key_path = CX_SITE_KEY};
    examine_slurm(context, facts);
    if (facts->plugstack)
        read_plugstack(facts, facts->plugstack, 0);
    if (facts->config)
        examine_plugin(context, options, facts);
    examine_keys(facts);
    examine_kernel(facts);
}
