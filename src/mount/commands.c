// What the daemon does for each command on its control socket.
#include "ctl/report.h"
#include "mount/state.h"

typedef struct SyncRequest {
    Call call; // first, so that a Call is its SyncRequest
    ControlRequest *request;
} SyncRequest;

static void on_synced(Call *call)
{
    g_autofree SyncRequest *sync = (SyncRequest *)call;
    if (call->error)
        control_refuse(sync->request,
                       "the bricks have not taken all changes; see `mwfsctl status`");
    else
        control_reply(sync->request, json_object());
}

static json_t *status_of(const Daemon *daemon)
{
    const Roster *roster = &daemon->volume->roster;
    SourceBrick sources[MAX_BRICKS];
    for (unsigned i = 0; i < roster->count; i++) {
        const Candidate *each = &roster->candidates[i];
        sources[i] = (SourceBrick){each->address, each->refusal ? 0 : each->probe.identity.number,
                                   each->refusal};
    }
    SessionCounters counters =
        daemon->session ? session_counters(daemon->session) : (SessionCounters){0};
    return report_to_json(&(Report){
        .mount_point = daemon->config.mount_point,
        .volume_id = roster->volume.volume.text,
        .options = daemon->config.options,
        .sources = sources,
        .source_count = roster->count,
        .status = fs_status(daemon->fs),
        .space = fs_space(daemon->fs),
        .fuse_requests = counters.requests,
        .fuse_writes = counters.writes,
    });
}

static void command_status(Daemon *daemon, const json_t *arguments G_GNUC_UNUSED,
                           ControlRequest *request)
{
    control_reply(request, status_of(daemon));
}

static void command_sync(Daemon *daemon, const json_t *arguments G_GNUC_UNUSED,
                         ControlRequest *request)
{
    SyncRequest *sync = g_new(SyncRequest, 1);
    *sync = (SyncRequest){{.type = CALL_SYNC, .id = ROOT_ID, .done = on_synced}, request};
    fs_submit(daemon->fs, &sync->call);
}

static const struct {
    const char *name;
    void (*run)(Daemon *daemon, const json_t *arguments, ControlRequest *request);
} commands[] = {
    {"status", command_status},
    {"sync", command_sync},
};

void commands_dispatch(void *context, const char *command, const json_t *arguments,
                       ControlRequest *request)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(command, commands[i].name)) {
            commands[i].run(context, arguments, request);
            return;
        }
    }
    control_refuse(request, "the daemon does not know this command; it may be older than mwfsctl");
}
