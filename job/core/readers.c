#include "core/readers.h"

#include "base/buffer.h"
#include "core/same_run.h"

#include <stdlib.h>
#include <string.h>

static void free_reader(struct reader *reader)
{
    cx_list_free(&reader->words);
    free(reader->cwd);
    free(reader->path);
    free(reader->source);
}

static void free_claim(struct claim *claim)
{
    cx_list_free(&claim->words);
    cx_list_free(&claim->beside);
}

static void copy_words(struct cx_list *to, const struct reader *reader)
{
    for (size_t i = 0; i < reader->words.count; i++)
        cx_list_add(to, reader->words.items[i]);
}

static void drop_claims(struct readers *readers, int64_t serial)
{
    size_t kept = 0;
    for (size_t i = 0; i < readers->claim_count; i++) {
        if (readers->claims[i].serial == serial)
            free_claim(&readers->claims[i]);
        else
            readers->claims[kept++] = readers->claims[i];
    }
    readers->claim_count = kept;
}

struct reader *readers_find(const struct readers *readers, int64_t pid)
{
    for (size_t i = 0; i < readers->running_count; i++)
        if (readers->running[i].pid == pid)
            return &readers->running[i];
    return NULL;
}

void readers_end(struct readers *readers, int64_t pid, bool has_failed)
{
    for (size_t i = 0; i < readers->running_count; i++) {
        struct reader *reader = &readers->running[i];
        if (reader->pid != pid)
            continue;
        if (has_failed)
            drop_claims(readers, reader->serial);
        for (size_t k = 0; k < i; k++)
            readers->running[k].is_overtaken |= readers->running[k].depth == reader->depth;
        free_reader(reader);
        readers->running_count--;
        memmove(reader, reader + 1, (readers->running_count - i) * sizeof *reader);
        return;
    }
}

void readers_start(struct readers *readers, struct reader *reader)
{
    readers_end(readers, reader->pid, true);
    struct reader *running =
        reallocarray(readers->running, readers->running_count + 1, sizeof *running);
    if (!running) {
        free_reader(reader);
        return;
    }
    reader->serial = ++readers->serial;
    running[readers->running_count++] = *reader;
    readers->running = running;
}

static struct claim *find_claim(const struct readers *readers, uint64_t file, int64_t serial)
{
    for (size_t i = 0; i < readers->claim_count; i++)
        if (readers->claims[i].file == file && readers->claims[i].serial == serial)
            return &readers->claims[i];
    return NULL;
}

bool readers_encloses(const struct reader *outer, const struct reader *inner)
{
    bool is_known =
        outer->depth >= 0 && outer->depth < READER_DEPTH && inner->above[outer->depth] > 0;
    return outer->encloses && outer->depth < inner->depth && outer->serial < inner->serial &&
           (!is_known || inner->above[outer->depth] == outer->place);
}

static bool leaves_it_to_inner(const struct readers *readers, const struct reader *outer)
{
    for (size_t i = 0; i < readers->running_count; i++)
        if (readers_encloses(outer, &readers->running[i]) &&
            readers->running[i].interest >= INTEREST_RESUMES)
            return true;
    return false;
}

/* Of two that run at once, the one that has yet to read this file comes first. */
static int rank_of(const struct readers *readers, const struct reader *reader, uint64_t file)
{
    const struct claim *claim = find_claim(readers, file, reader->serial);
    bool is_sated = claim && claim->opens >= (reader->ranks > 1 ? reader->ranks : 1);
    if (reader->interest <= INTEREST_NONE || leaves_it_to_inner(readers, reader))
        return 0;
    if (reader->interest == INTEREST_POSSIBLE && reader->is_overtaken)
        return 0;
    if (reader->interest < INTEREST_RESUMES)
        return (int)reader->interest;
    if (is_sated)
        return reader->interest == INTEREST_LOOKS ? INTEREST_STAGE + 1 : INTEREST_SAVED;
    return INTEREST_SAVED + (int)reader->interest;
}

static const struct reader *choose(const struct readers *readers, uint64_t file)
{
    const struct reader *best = NULL;
    int best_rank = 1;
    for (size_t i = 0; i < readers->running_count; i++) {
        int rank = rank_of(readers, &readers->running[i], file);
        if (rank >= best_rank) {
            best = &readers->running[i];
            best_rank = rank;
        }
    }
    return best;
}

static const struct reader *find_beside(const struct readers *readers, const struct reader *reader)
{
    for (size_t i = 0; i < readers->running_count && reader->interest == INTEREST_SAVED; i++) {
        const struct reader *other = &readers->running[i];
        bool may_read = other->interest == INTEREST_SAVED || other->interest == INTEREST_RESUMES;
        if (other != reader && may_read && !readers_encloses(other, reader) &&
            !readers_encloses(reader, other))
            return other;
    }
    return NULL;
}

static struct claim *add_claim(struct readers *readers, uint64_t file, const struct reader *reader)
{
    struct claim *claim = find_claim(readers, file, reader->serial);
    struct claim *claims =
        claim ? NULL : reallocarray(readers->claims, readers->claim_count + 1, sizeof *claims);
    if (claims) {
        readers->claims = claims;
        claim = &claims[readers->claim_count++];
        *claim = (struct claim){.file = file, .serial = reader->serial, .depth = reader->depth};
        memcpy(claim->above, reader->above, sizeof claim->above);
        if (reader->interest != INTEREST_LOOKS)
            copy_words(&claim->words, reader);
        if (find_beside(readers, reader))
            copy_words(&claim->beside, find_beside(readers, reader));
    }
    if (claim)
        claim->opens++;
    return claim;
}

/* A script and the programs that it runs are not each other's rivals. */
static void hand_down_claims(struct readers *readers, const struct reader *inner)
{
    for (size_t i = 0; i < readers->running_count; i++)
        if (readers_encloses(&readers->running[i], inner))
            drop_claims(readers, readers->running[i].serial);
}

static const struct cx_list *find_rival(const struct readers *readers, uint64_t file,
                                        const struct reader *reader)
{
    for (size_t i = 0; i < readers->claim_count; i++) {
        const struct claim *claim = &readers->claims[i];
        struct reader claimant = {.serial = claim->serial, .depth = claim->depth};
        memcpy(claimant.above, claim->above, sizeof claimant.above);
        bool is_inner = readers_encloses(reader, &claimant);
        if (claim->file == file && claim->serial != reader->serial && claim->words.count > 0 &&
            !is_inner)
            return &claim->words;
        if (claim->file == file && claim->serial == reader->serial && claim->beside.count > 0 &&
            claim->opens > (reader->ranks > 1 ? reader->ranks : 1))
            return &claim->beside;
    }
    return NULL;
}

/* A script that saves by itself reads its checkpoint with `cat`. */
static const struct reader *find_saving_script(const struct readers *readers,
                                               const struct reader *inner)
{
    for (size_t i = readers->running_count; i > 0; i--)
        if (readers->running[i - 1].is_like_saved &&
            readers_encloses(&readers->running[i - 1], inner))
            return &readers->running[i - 1];
    return NULL;
}

struct reading readers_open(struct readers *readers, uint64_t file)
{
    const struct reader *reader = choose(readers, file);
    if (reader && reader->interest == INTEREST_LOOKS) {
        add_claim(readers, file, reader);
        reader = find_saving_script(readers, reader);
        if (!reader)
            return (struct reading){.is_looking = true};
    }
    if (!reader)
        return (struct reading){0};
    hand_down_claims(readers, reader);
    add_claim(readers, file, reader);
    return (struct reading){.reader = reader, .rival = find_rival(readers, file, reader)};
}

const struct reader *readers_beside_stages(const struct readers *readers, const char *name)
{
    if (readers->running_count == 0)
        return NULL;
    const struct reader *end = readers->running + readers->running_count;
    for (const struct reader *one = readers->running; one < end; one++) {
        bool has_stage = false;
        bool is_apart = one->interest == INTEREST_RESUMES || one->interest == INTEREST_SAVED;
        for (const struct reader *stage = readers->running; stage < end && is_apart; stage++) {
            if (stage->interest != INTEREST_STAGE)
                continue;
            has_stage |= strcmp(run_stage(&stage->words), name) == 0;
            is_apart = !readers_encloses(stage, one) && !readers_encloses(one, stage);
        }
        if (has_stage && is_apart && one->knows_resume)
            return one;
    }
    return NULL;
}

bool readers_has_claim(const struct readers *readers, const struct reader *reader)
{
    for (size_t i = 0; i < readers->claim_count; i++)
        if (readers->claims[i].serial >= reader->serial)
            return true;
    return false;
}

void readers_free(struct readers *readers)
{
    for (size_t i = 0; i < readers->running_count; i++)
        free_reader(&readers->running[i]);
    for (size_t i = 0; i < readers->claim_count; i++)
        free_claim(&readers->claims[i]);
    free(readers->running);
    free(readers->claims);
    *readers = (struct readers){0};
}
