/* Telling the story of a run that has broken a rule. */
#ifndef SIMULATOR_EXPLAIN_H
#define SIMULATOR_EXPLAIN_H

#include "world.h"

/* Prints the job, the fewest of its events that still break the rule, and the shepherds' phases. */
void explain(const struct world *world);

#endif
