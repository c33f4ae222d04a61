/* series, as a program that has never heard of the variables that name checkpoints. */
#define CHECKPOINT NULL
#define RESUME NULL
#include "series.c" /* NOLINT(bugprone-suspicious-include) */
