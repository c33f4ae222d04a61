/* The jobs that go through every order of events. Random orders also make up their own. */
#include "world.h"

#include <stdio.h>

const struct job jobs[] = {
    {"one that saves", .local = {HABIT_SAVES}},
    {"one that saves on Slurm's TERM", .local = {HABIT_SAVES}, .warns_by_term = true,
     .broadcast = true, .shrugs = true},
    {"one that finishes", .local = {HABIT_FINISHES}},
    {"a task of a sweep", .local = {HABIT_SAVES}, .frugal = true},
    {"one that finishes and one that saves", .local = {HABIT_FINISHES, HABIT_SAVES}},
    {"one that is deaf and one that saves", .local = {HABIT_DEAF, HABIT_SAVES}, .resumed = true},
    {"one whose status is lost", .local = {HABIT_FINISHES}, .untraced = true},
    {"one that fails and one that lingers", .local = {HABIT_FAILS, HABIT_LINGERS}},
    {"one that hangs in its save", .local = {HABIT_HANGS}},
    {"a writer behind a pipe", .local = {HABIT_PIPES}, .broadcast = true},
    {"one that saves, and a rank that finishes", .local = {HABIT_SAVES}, .ranks = {HABIT_FINISHES}},
    {"two ranks that save", .ranks = {HABIT_SAVES, HABIT_SAYS_SO}},
    {"two ranks that finish", .ranks = {HABIT_FINISHES, HABIT_FOLLOWS}, .broadcast = true},
    {"one that finishes, and a rank behind a pipe", .local = {HABIT_FINISHES},
     .ranks = {HABIT_PIPES}, .warns_by_term = true},
};

const size_t job_count = CX_COUNT(jobs);

void job_print(const struct job *job)
{
    static const char *const habits[HABITS] = {"-",       "saves", "says so", "finishes",
                                               "follows", "fails", "lingers", "hangs",
                                               "pipes",   "clogs", "deaf",    "crashes"};
    const struct {
        bool is_set;
        const char *name;
    } flags[] = {
        {job->warns_by_term, "warns_by_term"},
        {job->saves_on_term, "saves_on_term"},
        {job->broadcast, "broadcast"},
        {job->shrugs, "shrugs"},
        {job->untraced, "untraced"},
        {job->resumed, "resumed"},
        {job->endless, "endless"},
        {job->frugal, "frugal"},
    };
    printf("The job: %s; local: %s, %s; ranks: %s, %s;", job->name, habits[job->local[0]],
           habits[job->local[1]], habits[job->ranks[0]], habits[job->ranks[1]]);
    for (size_t i = 0; i < CX_COUNT(flags); i++)
        if (flags[i].is_set)
            printf(" %s", flags[i].name);
    printf("\n");
}
