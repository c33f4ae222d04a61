/* The sanitizers' settings, which scripts/test --sanitize puts before every source file. */
#ifndef SANITIZER_LOG
#define SANITIZER_LOG "stderr"
#endif

#ifdef SANITIZER_HOST
/* Slurm's and Python's own leaks and crashes are not ours, and their memory counts to the job. */
#define SANITIZER_SCOPE                                                                            \
    "verify_asan_link_order=0:detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:"       \
    "use_sigaltstack=0:quarantine_size_mb=4:malloc_context_size=4:allocator_may_return_null=1"
#else
#define SANITIZER_SCOPE "quarantine_size_mb=16:allocator_may_return_null=1"
#endif

/* No symbolizer, which would be one more process in the job: scripts/test adds the names. */
#define SANITIZER_HOOK __attribute__((weak, visibility("default"))) const char *

SANITIZER_HOOK __asan_default_options(void);
SANITIZER_HOOK __asan_default_options(void)
{
    return "symbolize=0:log_exe_name=1:log_path=" SANITIZER_LOG ":" SANITIZER_SCOPE;
}

SANITIZER_HOOK __ubsan_default_options(void);
SANITIZER_HOOK __ubsan_default_options(void)
{
    return "symbolize=0:print_stacktrace=1:log_path=" SANITIZER_LOG;
}
