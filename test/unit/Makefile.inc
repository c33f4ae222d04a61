# Each test/unit/test_NAME.c is a cmocka program that needs no cluster.
LDADD = $(RECORD_LIBS) $(CMOCKA_LIBS)
EXTRA_DIST += test/unit/failures.h test/unit/refusal.h test/unit/scratch.h test/unit/signer.h \
	test/unit/trees.h test/unit/unit.h

if HAVE_CMOCKA
check_PROGRAMS += test/unit/test_checkpoint test/unit/test_file test/unit/test_json \
	test/unit/test_keys test/unit/test_outputs test/unit/test_properties test/unit/test_record \
	test/unit/test_spec test/unit/test_workdir
check_PROGRAMS += test/unit/test_contents test/unit/test_exports test/unit/test_text
CORE_TEST_LIBS = libcore.la libjobrecord.la libnode.la $(LDADD)
check_PROGRAMS += test/unit/test_names test/unit/test_patterns
check_PROGRAMS += test/unit/test_handing test/unit/test_readers test/unit/test_same_run \
	test/unit/test_seam
check_PROGRAMS += test/unit/test_questions test/unit/test_release test/unit/test_source
check_PROGRAMS += test/unit/test_ending test/unit/test_failure test/unit/test_farewell \
	test/unit/test_outcome test/unit/test_parts test/unit/test_plan test/unit/test_programs \
	test/unit/test_handling test/unit/test_sequel test/unit/test_shepherd test/unit/test_tree \
	test/unit/test_writers
test_unit_test_ending_LDADD = $(CORE_TEST_LIBS)
test_unit_test_failure_LDADD = $(CORE_TEST_LIBS)
test_unit_test_farewell_LDADD = $(CORE_TEST_LIBS)
test_unit_test_handing_LDADD = $(CORE_TEST_LIBS)
test_unit_test_readers_LDADD = $(CORE_TEST_LIBS)
test_unit_test_names_LDADD = $(CORE_TEST_LIBS)
test_unit_test_patterns_LDADD = $(CORE_TEST_LIBS)
test_unit_test_same_run_LDADD = $(CORE_TEST_LIBS)
test_unit_test_seam_LDADD = $(CORE_TEST_LIBS)
test_unit_test_handling_LDADD = $(CORE_TEST_LIBS)
test_unit_test_questions_LDADD = $(CORE_TEST_LIBS)
test_unit_test_release_LDADD = $(CORE_TEST_LIBS)
test_unit_test_source_LDADD = $(CORE_TEST_LIBS)
test_unit_test_sequel_LDADD = $(CORE_TEST_LIBS)
test_unit_test_outcome_LDADD = $(CORE_TEST_LIBS)
test_unit_test_parts_LDADD = $(CORE_TEST_LIBS)
test_unit_test_plan_LDADD = $(CORE_TEST_LIBS)
test_unit_test_programs_LDADD = $(CORE_TEST_LIBS)
test_unit_test_shepherd_LDADD = $(CORE_TEST_LIBS)
test_unit_test_writers_LDADD = $(CORE_TEST_LIBS)
test_unit_test_tree_SOURCES = test/unit/test_tree.c job/os/tree.c
check_PROGRAMS += test/unit/test_done_owner
test_unit_test_done_owner_SOURCES = test/unit/test_done_owner.c job/save/done_owner.c
test_unit_test_done_owner_LDADD = $(CORE_TEST_LIBS)
TESTS = $(check_PROGRAMS)
else
check-local:
	@echo "The unit tests need cmocka: install it and run configure again." >&2; exit 1
endif
