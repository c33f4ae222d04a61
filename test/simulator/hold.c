/* What os/hold.c, os/tally.c and os/teardown.c do to a shepherd's programs, and see of them. */
#include "world.h"

#include "core/programs.h"

#include <signal.h>

static bool can_list(const struct world *world)
{
    return world->now >= world->processes_fail_until;
}

bool site_survey(const struct world *world, const struct site *site, struct plan *plan)
{
    *plan = (struct plan){.listed = can_list(world)};
    if (!plan->listed)
        return false;
    for (int i = 0; i < MAX_WORKERS; i++) {
        if (worker_takes(world, &site->workers[i], warning_signal(world)))
            plan->receivers++;
        else if (worker_is_alive(&site->workers[i]))
            plan->others++;
    }
    plan->sruns = site == &world->site && world->srun.alive;
    return true;
}

void site_hold(struct world *world, struct site *site)
{
    site->stage = STAGE_SAVING;
    if (!site_survey(world, site, &site->held))
        return;
    for (int i = 0; i < MAX_WORKERS; i++)
        site->workers[i].is_part |= worker_takes(world, &site->workers[i], warning_signal(world));
}

void site_warn(struct world *world, struct site *site)
{
    for (int i = 0; i < MAX_WORKERS; i++)
        if (site->workers[i].is_part)
            worker_signal(world, site, &site->workers[i], warning_signal(world));
}

void site_let_go(struct site *site)
{
    site->stage = STAGE_NONE;
    site->torn = false;
    for (int i = 0; i < MAX_WORKERS; i++)
        site->workers[i].is_part = false;
}

static enum part part_of(const struct world *world, int status, bool told)
{
    static const struct program plain = {.kind = KIND_PROGRAM};
    return part_judge(&(struct part_end){.duty = DUTY_SIGNAL,
                                         .program = &plain,
                                         .signal = warning_signal(world),
                                         .status = status,
                                         .told = told});
}

static int status_seen(const struct world *world, const struct site *site, int index)
{
    return site == &world->site && world->job->untraced ? -1 : site->workers[index].status;
}

static enum rest final_rest(const struct world *world, const struct site *site)
{
    enum rest rest = site->killed ? REST_CUT : REST_GONE;
    for (int i = 0; i < MAX_WORKERS && rest != REST_CUT; i++) {
        bool has_obeyed = part_of(world, status_seen(world, site, i), true) == PART_STOPPED;
        if (site->workers[i].may_save)
            rest = has_obeyed ? REST_OBEYED : REST_CUT;
    }
    return site->torn ? REST_TORN : rest;
}

static enum rest rest_of(const struct world *world, const struct site *site)
{
    if (!can_list(world))
        return REST_UNKNOWN;
    for (int i = 0; i < MAX_WORKERS; i++) {
        const struct worker *worker = &site->workers[i];
        if (worker->writer_end_at > 0 || (worker_writes(worker) && !worker->told))
            return REST_WRITING;
    }
    bool has_runner = site == &world->site && (world->script.alive || world->srun.alive);
    return has_runner || !workers_are_gone(site) ? REST_IDLE : final_rest(world, site);
}

static void add_program(struct tally *tally, enum part part)
{
    int ranks[PART_STATES] = {0};
    ranks[part] = 1;
    tally_add_program(tally, ranks);
}

bool site_tally(const struct world *world, const struct site *site, struct tally *tally)
{
    *tally = (struct tally){0};
    for (int i = 0; i < MAX_WORKERS; i++) {
        const struct worker *worker = &site->workers[i];
        if (worker->is_part && worker_is_alive(worker))
            add_program(tally, PART_SAVING);
        else if (worker->is_part)
            add_program(tally, part_of(world, status_seen(world, site, i), worker->told));
    }
    if (site == &world->site && world->script_is_part && world->script.alive)
        add_program(tally, PART_SAVING);
    else if (site == &world->site && world->script_is_part)
        add_program(tally, part_of(world, world->script.status, world->script.told));
    tally->rests[rest_of(world, site)]++;
    return can_list(world);
}

static void note_told(const struct world *world, struct worker *worker)
{
    worker->told = true;
    worker->may_save = worker_takes(world, worker, SIGTERM);
}

void site_note_term(const struct world *world, struct site *site)
{
    site->killed |= !can_list(world);
    for (int i = 0; i < MAX_WORKERS; i++)
        site->workers[i].may_save |= worker_takes(world, &site->workers[i], SIGTERM);
}

void site_begin_teardown(struct world *world, struct site *site, bool had_term)
{
    site->stage = STAGE_TEARDOWN;
    for (int i = 0; i < MAX_WORKERS && had_term && can_list(world); i++)
        if (worker_is_alive(&site->workers[i]))
            note_told(world, &site->workers[i]);
}

/* The reader of a pipe is left to end by itself. */
bool site_tear_down(struct world *world, struct site *site, const struct urgency *urgency)
{
    if (!can_list(world) && !urgency->late)
        return false;
    for (struct worker *worker = site->workers; worker < site->workers + MAX_WORKERS; worker++) {
        if (!worker_is_alive(worker) || worker->told)
            continue;
        site->torn |= worker_writes(worker);
        note_told(world, worker);
        worker_signal(world, site, worker, SIGTERM);
    }
    return true;
}

void site_kill(struct world *world, struct site *site)
{
    site->stage = STAGE_TEARDOWN;
    site->torn |= !can_list(world);
    for (int i = 0; i < MAX_WORKERS; i++) {
        site->torn |= worker_writes(&site->workers[i]);
        site->killed |= worker_takes(world, &site->workers[i], SIGTERM);
    }
    workers_signal(world, site, SIGKILL);
}
