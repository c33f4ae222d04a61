#include "save/signal.h"

#include "base/signame.h"

void save_by_signal(const struct hold *hold)
{
    const struct members *members = &hold->children->members;
    for (int i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        if (member->duty == DUTY_SIGNAL || member->duty == DUTY_TRAP)
            member_signal(member, plan_signal(member->program, &hold->policy));
    }
}

void save_name_receivers(const struct hold *hold, struct cx_list *names)
{
    const struct members *members = &hold->children->members;
    for (int i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        if (member->standing != STANDING_WARNED || member->duty == DUTY_FOLLOW)
            continue;
        int signal = plan_signal(member->program, &hold->policy);
        if (signal == hold->policy.signal)
            cx_list_printf(names, "%s (pid %d)", member->name, (int)member->pid);
        else
            cx_list_printf(names, "%s (pid %d, which gets %s)", member->name, (int)member->pid,
                           cx_signal_name(signal).text);
    }
}
