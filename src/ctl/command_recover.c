#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/survivor_text.h"
#include "ctl/table.h"
#include "options/quantity.h"
#include "rescue/import.h"
#include "rescue/recovery.h"

static const char *fate_of(const Recovery *recovery, const Step *step)
{
    if (step->treatment == TREATMENT_SALVAGE)
        return "gets a new index, made from its plain tree";
    if (step->treatment == TREATMENT_REBUILD)
        return "loses its index, and heals from the others";
    return position_equal(step->position, recovery->leader->position)
               ? "is kept as it is"
               : "is behind, and heals from the others";
}

static void print_steps(const Recovery *recovery)
{
    g_autoptr(Table) table = table_new(4);
    const char *headings[] = {"BRICK", "DIRECTORY", "LAST COMMIT", "IT"};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++)
        table_add(table, "%s", headings[i]);
    for (const Step *step = recovery->steps; step < recovery->steps + recovery->survivors->len;
         step++) {
        table_add(table, "%u", step->identity.number);
        table_add(table, "%s", step->survivor->path);
        table_add(table, "%s", last_commit_of(step->survivor).text);
        table_add(table, "%s", fate_of(recovery, step));
    }
    g_autoptr(GString) text = g_string_new("These become the only members:\n");
    table_render(table, text);
    fputs(text->str, stdout);
}

static void print_losses(const Recovery *recovery)
{
    const Members *former = &recovery->former.members;
    const Survivor *leader = recovery->leader->survivor;
    g_autoptr(GString) dropped = g_string_new(NULL);
    FOR_EACH_BRICK (brick, members_numbers(former)) {
        if (!members_find(&recovery->leader->identity.members, &former->ids[brick - 1]))
            g_string_append_printf(dropped, "%s%u", dropped->len > 0 ? ", " : "", brick);
    }
    printf("What may be lost:\n  - Any change after %s.\n", last_commit_of(leader).text);
    if (dropped->len > 0)
        printf(
            "  - The bricks that are left out (%s). They can return only empty, as new bricks.\n",
            dropped->str);
    if (recovery->leader->treatment == TREATMENT_SALVAGE) {
        puts("  - Changes of the last seconds that had not reached the plain tree.\n"
             "  - What the old index can no longer tell: extended attributes and ACLs, device "
             "nodes,\n"
             "    set-id bits, the checksums that would show rot, and on a brick that is not "
             "root's,\n"
             "    owners and exact modes.");
    }
    if (leader->wanted_bytes > 0)
        printf("  - %s of file data that the best brick lacks. Unless another has it, reading it "
               "fails.\n",
               format_rough_size(leader->wanted_bytes).text);
    else if (leader->image.ledger.incomplete)
        puts("  - File data that the best brick had yet to get, as it was healing.");
}

static void print_outcome(const Recovery *recovery)
{
    const Salvage *salvage = &recovery->salvage;
    if (recovery->leader->treatment == TREATMENT_SALVAGE)
        printf("Salvaged %s.\n", count_of(salvage->objects, "object").text);
    if (salvage->nameless_files > 0)
        printf("Put %s that had no name in /%s.\n", count_of(salvage->nameless_files, "file").text,
               salvage->shelter);
    printf("Recovered as volume %s.\n"
           "Mount it from just these bricks, which must all be there the first time. Then add "
           "others with `mwfsctl add-brick`.\n",
           recovery->leader->identity.volume.text);
}

int command_recover(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    for (unsigned i = 0; i < arguments->operands->len; i++) {
        const char *path = arguments->operands->pdata[i];
        if (!import_check_not_seed(path, &error)) {
            log_error("brick %s %s", path, error->message);
            return EXIT_FAILURE;
        }
    }
    g_autoptr(Recovery) recovery = recovery_plan(arguments->operands, &error);
    if (recovery) {
        print_steps(recovery);
        print_losses(recovery);
        fflush(stdout);
    }
    if (recovery && !arguments->force) {
        log_error("nothing has been changed; give --force to recover");
        return EXIT_FAILURE;
    }
    if (!recovery || !recovery_perform(recovery, &error)) {
        log_error("%s", error->message);
        return EXIT_FAILURE;
    }
    print_outcome(recovery);
    return EXIT_SUCCESS;
}
