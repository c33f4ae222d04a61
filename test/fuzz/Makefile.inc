# libFuzzer targets. Only scripts/fuzz builds them, with clang.
EXTRA_PROGRAMS += test/fuzz/fuzz_options test/fuzz/fuzz_record test/fuzz/fuzz_signature
EXTRA_DIST += test/fuzz/fuzz.h test/fuzz/seeds

EXTRA_PROGRAMS += test/fuzz/fuzz_log
test_fuzz_fuzz_log_LDADD = $(LIBRARY_PARTS) $(RECORD_LIBS)

EXTRA_PROGRAMS += test/fuzz/fuzz_queue
test_fuzz_fuzz_queue_LDADD = $(LIBRARY_PARTS) $(RECORD_LIBS)

EXTRA_PROGRAMS += test/fuzz/fuzz_submission
test_fuzz_fuzz_submission_LDADD = libcore.la libnode.la $(LIBRARY_PARTS) $(RECORD_LIBS)

EXTRA_PROGRAMS += test/fuzz/fuzz_diagnosis
test_fuzz_fuzz_diagnosis_LDADD = libwhy.la libclient.la $(RECORD_LIBS)

EXTRA_PROGRAMS += test/fuzz/fuzz_shell
test_fuzz_fuzz_shell_LDADD = libcore.la libnode.la $(RECORD_LIBS)
