#include "refusal.h"
#include "scratch.h"
#include "signer.h"

#include "format/sitekey.h"

#include <sys/wait.h>

/* The exit status of the real minisign, run in `dir`. */
static int run_minisign(const char *dir, char *const *argv)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        if (chdir(dir) == 0)
            execvp(argv[0], argv);
        _exit(127);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    if (WEXITSTATUS(status) == 127)
        skip();
    return WEXITSTATUS(status);
}

#define MINISIGN(dir, ...) run_minisign(dir, (char *[]){"minisign", __VA_ARGS__, NULL})

static void write_keys(const char *dir, const struct signer *signer, const char *public_name)
{
    char secret[CX_SECRET_KEY_TEXT];
    struct cx_buffer public = {0};
    cx_secret_key_format(&signer->secret, secret);
    cx_public_key_format(&signer->public, &public);
    write_file(dir, "site.key", secret);
    write_file(dir, public_name, cx_buffer_text(&public));
    cx_buffer_free(&public);
}

static void minisign_verifies_what_we_sign(void **state)
{
    const char *dir = *state;
    struct signer signer = make_signer(1);
    cx_key_generate(&signer.secret, &signer.public);
    struct pair pair = sign_text(&signer, "message", "comment");
    write_keys(dir, &signer, "key.pub");
    write_file(dir, "m", "message");
    write_file(dir, "m.minisig", cx_buffer_text(&pair.signature));
    free_pair(&pair);
    assert_int_equal(MINISIGN(dir, "-VHq", "-p", "key.pub", "-m", "m"), 0);
    write_file(dir, "m", "massage");
    assert_int_equal(MINISIGN(dir, "-VHq", "-p", "key.pub", "-m", "m"), 1);

    assert_int_equal(MINISIGN(dir, "-S", "-s", "site.key", "-m", "m"), 0);
    assert_int_equal(MINISIGN(dir, "-VHq", "-p", "key.pub", "-m", "m"), 0);
}

static void we_sign_byte_for_byte_as_minisign_does(void **state)
{
    const char *dir = *state;
    struct cx_keyring ring = {0};
    assert_int_equal(MINISIGN(dir, "-GW", "-s", "site.key", "-p", "key.pub"), 0);
    assert_int_equal(chmod(IN(dir, "site.key"), 0600), 0);
    write_file(dir, "m", "message");
    assert_int_equal(MINISIGN(dir, "-S", "-s", "site.key", "-m", "m", "-t", "comment", "-c",
                              "signature of a clustrix record"),
                     0);
    struct cx_secret_key *secret = cx_site_key_load(IN(dir, "site.key"), NULL);
    assert_non_null(secret);
    assert_int_equal(cx_keyring_add_file(&ring, IN(dir, "key.pub"), NULL), 0);
    assert_non_null(cx_keyring_find(&ring, &secret->id));
    struct pair pair = sign_text(&(struct signer){.secret = *secret}, "message", "comment");
    assert_file_holds(dir, "m.minisig", cx_buffer_text(&pair.signature));
    free_pair(&pair);
    sodium_free(secret);
    cx_keyring_free(&ring);
}

static void minisigns_legacy_signature_is_refused(void **state)
{
    const char *dir = *state;
    struct signer signer = make_signer(1);
    struct cx_signature signature;
    struct cx_buffer text = {0};
    write_keys(dir, &signer, "key.pub");
    write_file(dir, "m", "message");
    assert_int_equal(MINISIGN(dir, "-Sl", "-s", "site.key", "-m", "m"), 0);
    assert_int_equal(cx_file_read(IN(dir, "m.minisig"), 0, 4096, &text), 0);
    assert_fails(cx_signature_parse(text.data, text.size, &signature), EBADMSG);
    cx_buffer_free(&text);
}

static void a_key_is_named_as_minisign_prints_it(void **state)
{
    (void)state;
    struct cx_key_id id = {{0xef, 0xcd, 0xab, 0x89, 0x67, 0x45, 0x23, 0x01}};
    assert_string_equal(cx_key_name(&id).text, "0123456789ABCDEF");
}

static void the_site_key_must_be_private(void **state)
{
    const char *dir = *state;
    struct signer signer = make_signer(1);
    struct cx_error error;
    struct path key = path_in(dir, "site.key");
    assert_null(cx_site_key_load(key.text, &error));
    assert_says(error, "clustrix keygen");
    make_fifo(dir, "site.key");
    assert_null(cx_site_key_load(key.text, &error));
    assert_says(error, "not a regular file");

    write_keys(dir, &signer, "key.pub");
    assert_int_equal(cx_site_key_check(key.text, geteuid(), &error), 0);
    assert_fails(cx_site_key_check(key.text, geteuid() + 1, &error), EPERM);
    static const mode_t modes[] = {0640, 0604, 0620, 0602};
    for (size_t i = 0; i < CX_COUNT(modes); i++) {
        assert_int_equal(chmod(key.text, modes[i]), 0);
        assert_null(cx_site_key_load(key.text, &error));
        assert_says(error, "is not private");
    }
}

static void nobody_else_may_write_above_the_site_key_or_a_link_to_it(void **state)
{
    const char *dir = *state;
    struct signer signer = make_signer(1);
    struct cx_error error;
    write_keys(IN(dir, "real/below"), &signer, "key.pub");
    make_directory(dir, "etc");
    make_link(dir, "etc/site.key", "../real/below/site.key");
    static const char *const above[] = {"etc", "real", "real/below"};
    for (size_t i = 0; i < CX_COUNT(above); i++) {
        assert_int_equal(chmod(IN(dir, above[i]), 0770), 0);
        assert_fails(cx_site_key_check(IN(dir, "etc/site.key"), geteuid(), &error), EPERM);
        assert_says(error, IN(cx_path_name(dir), above[i]));
        assert_int_equal(chmod(IN(dir, above[i]), 01777), 0);
        assert_int_equal(cx_site_key_check(IN(dir, "etc/site.key"), geteuid(), &error), 0);
    }
}

static void a_damaged_site_key_signs_nothing(void **state)
{
    const char *dir = *state;
    struct signer signer = make_signer(1);
    struct cx_error error;
    signer.secret.key[40] ^= 1;
    write_keys(dir, &signer, "key.pub");
    assert_null(cx_site_key_load(IN(dir, "site.key"), &error));
    assert_says(error, "is damaged");
    assert_null(cx_site_key_load(IN(dir, "key.pub"), &error));
    assert_says(error, "not a secret key");
}

static void a_damaged_public_key_disables_no_other(void **state)
{
    const char *dir = *state;
    struct signer good = make_signer(1);
    struct signer revoked = make_signer(2);
    struct cx_keyring ring = {0};
    struct cx_error error;
    write_keys(dir, &good, "good.pub");
    write_keys(dir, &revoked, "old.pub.revoked");
    write_file(dir, "damaged.pub", "untrusted comment: \nRWQ\n");
    make_fifo(dir, "fifo.pub");
    assert_int_equal(cx_keyring_add_directory(&ring, dir, &error), 0);
    assert_int_equal(ring.count, 1);
    assert_non_null(cx_keyring_find(&ring, &good.public.id));
    assert_null(cx_keyring_find(&ring, &revoked.public.id));
    assert_int_equal(cx_keyring_add_file(&ring, IN(dir, "site.key"), &error), -1);
    assert_says(error, "is not a public key");
    assert_fails(cx_keyring_add_directory(&ring, IN(dir, "none"), &error), ENOENT);
    cx_keyring_free(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(minisign_verifies_what_we_sign),
        scratch_test(we_sign_byte_for_byte_as_minisign_does),
        scratch_test(minisigns_legacy_signature_is_refused),
        cmocka_unit_test(a_key_is_named_as_minisign_prints_it),
        scratch_test(the_site_key_must_be_private),
        scratch_test(nobody_else_may_write_above_the_site_key_or_a_link_to_it),
        scratch_test(a_damaged_site_key_signs_nothing),
        scratch_test(a_damaged_public_key_disables_no_other),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
