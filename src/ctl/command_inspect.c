#include "ctl/commands.h"

#include "base/log.h"
#include "ctl/survivor_text.h"
#include "ctl/table.h"
#include "options/quantity.h"
#include "rescue/audit.h"
#include "rescue/import.h"

#include <inttypes.h>

static void add_identity(Table *facts, const Survivor *survivor)
{
    const Identity *identity = &survivor->identity;
    table_add(facts, "identity");
    if (!survivor_has_identity(survivor)) {
        table_add(facts, "damaged or missing");
        return;
    }
    if (identity->number == RECRUIT)
        table_add(facts, "%s, which is not a member yet", identity->id.text);
    else
        table_add(facts, "%s, %sbrick %u", identity->id.text,
                  identity_is_retired(identity) ? "formerly " : "", identity->number);
    table_add(facts, "volume");
    table_add(facts, "%s, of %s", identity->volume.text,
              count_of(members_count(&identity->members), "brick").text);
    if (*identity->former_volume.text) {
        table_add(facts, "recovered from");
        table_add(facts, "%s", identity->former_volume.text);
    }
}

static void add_state(Table *facts, const Survivor *survivor)
{
    const DiskImage *image = &survivor->image;
    table_add(facts, "last commit");
    table_add(facts, "%s", last_commit_of(survivor).text);
    table_add(facts, "journal");
    if (survivor_has_lost_journal(survivor))
        table_add(facts, "damaged, or older than the index");
    else if (survivor->index_problem ||
             position_within(survivor_committed(survivor), image->checkpoint))
        table_add(facts, "readable");
    else
        table_add(facts, "readable, with changes that the next start will replay");
    table_add(facts, "index");
    table_add(facts, "%s", survivor->index_problem ? survivor->index_problem : "sound");
    if (image->is_copy || image->ledger.doubted) {
        table_add(facts, "doubted");
        table_add(facts,
                  "%sit votes only together with all the others, until a mount has checked it",
                  image->is_copy ? "it is a copy, so " : "");
    }
}

static void add_data(Table *facts, const Audit *audit)
{
    table_add(facts, "data");
    table_add(facts, "%s in %s; %s bad", format_rough_size(audit->checked_bytes).text,
              count_of(audit->objects, "object").text, count_of(audit->bad_files, "file").text);
    for (unsigned i = 0; i < audit->bad_paths->len; i++) {
        table_add(facts, "bad file");
        table_add(facts, "%s", (const char *)audit->bad_paths->pdata[i]);
    }
    if (audit->unsettled_files > 0) {
        table_add(facts, "not checked");
        table_add(facts, "%s that the replay will change",
                  count_of(audit->unsettled_files, "file").text);
    }
}

// NULL if it is whole.
static const char *advice_for(const Survivor *survivor, const Audit *audit)
{
    if (survivor->holder)
        return "It is in use, so it has not been checked. Use `mwfsctl status` and `mwfsctl "
               "scrub`.";
    if (survivor->was_interrupted)
        return "It is not whole: a recovery was cut short. Run `mwfsctl recover` on it again.";
    if (!survivor_has_identity(survivor))
        return "It is not whole. Replace it with `mwfsctl replace-brick`, or if it is the last, "
               "run `mwfsctl recover` on it.";
    if (!survivor_is_sound(survivor) || survivor->image.ledger.incomplete)
        return "It is not whole. It heals when it is started with the other bricks. If they are "
               "lost, run `mwfsctl recover` on it.";
    return audit->bad_files > 0 ? "It is not whole. Mount the volume and run `mwfsctl scrub`, "
                                  "which mends it from the other bricks."
                                : NULL;
}

int command_inspect(Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Survivor) survivor = import_check_not_seed(arguments->path, &error)
                                       ? survivor_open(arguments->path, &error)
                                       : NULL;
    if (!survivor) {
        log_error("brick %s %s", arguments->path, error->message);
        return EXIT_FAILURE;
    }
    g_auto(Audit) audit = {0};
    if (survivor->index && !survivor->index_problem && !audit_survivor(survivor, &audit, &error))
        survivor->index_problem = g_strdup(error->message);

    g_autoptr(Table) facts = table_new(2);
    add_identity(facts, survivor);
    if (survivor->holder) {
        table_add(facts, "in use by");
        table_add(facts, "process %s", survivor->holder);
    } else {
        add_state(facts, survivor);
    }
    if (audit.bad_paths && !survivor->index_problem)
        add_data(facts, &audit);
    g_autoptr(GString) text = g_string_new(NULL);
    table_render(facts, text);
    g_autofree char *path = printable_text(survivor->path);
    const char *advice = advice_for(survivor, &audit);
    printf("%s\n%s%s\n", path, text->str, advice ? advice : "It is whole.");
    return advice ? EXIT_FAILURE : EXIT_SUCCESS;
}
