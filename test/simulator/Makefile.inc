# The core against a model of a job and its Slurm. It runs with the unit tests.
EXTRA_DIST += test/simulator/test_planted.py

if HAVE_CMOCKA
check_PROGRAMS += test/simulator/test_simulator
test_simulator_test_simulator_LDADD = $(CORE_TEST_LIBS)
test_simulator_test_simulator_SOURCES = \
	test/simulator/batch_loop.c \
	test/simulator/events.c \
	test/simulator/explain.c \
	test/simulator/explain.h \
	test/simulator/hold.c \
	test/simulator/jobs.c \
	test/simulator/notary.c \
	test/simulator/rules.c \
	test/simulator/script.c \
	test/simulator/slurm.c \
	test/simulator/task_loop.c \
	test/simulator/test_simulator.c \
	test/simulator/workers.c \
	test/simulator/world.c \
	test/simulator/world.h
endif
