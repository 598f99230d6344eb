// What the daemon does for each command on its control socket.
#include "ctl/json.h"
#include "ctl/metrics.h"
#include "mount/scrub.h"
#include "mount/state.h"

typedef struct SyncRequest {
    Call call; // first, so that a Call is its SyncRequest
    ControlRequest *request;
} SyncRequest;

static void on_synced(Call *call)
{
    g_autofree SyncRequest *sync = (SyncRequest *)call;
    if (call->error && call->tells_of_loss)
        control_refuse(sync->request, "the other mounts had dropped this one, and changes were "
                                      "lost; its log names them, and this is reported once");
    else if (call->error)
        control_refuse(sync->request,
                       "the bricks have not taken all changes; see `mwfsctl status`");
    else
        control_reply(sync->request, json_object());
}

static GArray *list_sources(const Volume *volume)
{
    GArray *sources = g_array_new(FALSE, FALSE, sizeof(SourceBrick));
    FOR_EACH_SITE (site, &volume->roster) {
        SourceBrick source = {site->address, site->number, site->refusal};
        if (site->local && site_is_joining(site))
            source.refusal = "it is still being opened, and its disk may hang";
        else if (site->local && site->local->holder && !source.refusal)
            source.refusal = site->local->holder;
        if (site->number != 0 || (site->is_named && site != volume->applicant))
            g_array_append_val(sources, source);
    }
    return sources;
}

static json_t *status_of(const Daemon *daemon)
{
    const Roster *roster = &daemon->volume->roster;
    g_autoptr(GArray) sources = list_sources(daemon->volume);
    g_autofree char *source = volume_source(daemon->volume);
    SessionCounters counters =
        daemon->session ? session_counters(daemon->session) : (SessionCounters){0};
    return report_to_json(&(Report){
        .mount_point = daemon->config.mount_point,
        .volume_id = roster->volume.volume.text,
        .options = daemon->config.options,
        .sources = (const SourceBrick *)sources->data,
        .source_count = sources->len,
        .source = source,
        .source_is_outdated = volume_source_is_outdated(daemon->volume),
        .change = changeover_report(daemon->changeover),
        .healed_before = daemon->healed_before,
        .status = fs_status(daemon->fs),
        .token = daemon->volume->config.token,
        .description = daemon->volume->description,
        .sharing = fs_sharing_status(daemon->fs),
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

static void command_change_members(Daemon *daemon, const json_t *arguments, ControlRequest *request)
{
    const char *escaped = json_get_text(arguments, "brick", NULL);
    g_autofree char *address = g_uri_unescape_string(escaped, NULL);
    if (escaped && !address)
        control_refuse(request, "the brick's name is not percent-encoded");
    else
        changeover_begin(daemon->changeover, json_get_count(arguments, "number"), address, request);
}

static void command_cancel_change(Daemon *daemon, const json_t *arguments G_GNUC_UNUSED,
                                  ControlRequest *request)
{
    g_autoptr(GError) error = NULL;
    if (changeover_cancel(daemon->changeover, &error))
        control_reply(request, json_object());
    else
        control_refuse(request, error->message);
}

static void command_weigh(Daemon *daemon, const json_t *arguments, ControlRequest *request)
{
    scrub_weigh_volume(daemon->fs, arguments, request);
}

static void command_scrub(Daemon *daemon, const json_t *arguments, ControlRequest *request)
{
    scrub_step(daemon->fs, arguments, request);
}

static void command_change_key(Daemon *daemon, const json_t *arguments, ControlRequest *request)
{
    size_t size = 0;
    g_autofree uint8_t *bytes = g_base64_decode(json_get_text(arguments, "key", ""), &size);
    if (!daemon->config.key || size != KEY_BYTES) {
        control_refuse(request, "the mount has no key, or this is none");
        return;
    }
    key_replace(daemon->config.key, bytes);
    explicit_bzero(bytes, size);
    g_free(daemon->config.options->key_path);
    daemon->config.options->key_path = g_strdup(json_get_text(arguments, "path", "?"));
    control_reply(request, json_object());
}

static void command_metrics(Daemon *daemon, const json_t *arguments G_GNUC_UNUSED,
                            ControlRequest *request)
{
    json_t *metrics = status_of(daemon);
    if (daemon->session)
        json_object_set_new(metrics, "latencies",
                            latencies_to_json(session_latencies(daemon->session)));
    control_reply(request, metrics);
}

static const struct {
    const char *name;
    void (*run)(Daemon *daemon, const json_t *arguments, ControlRequest *request);
} commands[] = {
    {"status", command_status},
    {"sync", command_sync},
    {"change-members", command_change_members},
    {"cancel-change", command_cancel_change},
    {"change-key", command_change_key},
    {"metrics", command_metrics},
    {"weigh", command_weigh},
    {"scrub", command_scrub},
};

void commands_dispatch(void *context, const char *command, const json_t *arguments,
                       ControlRequest *request)
{
    if (!((const Daemon *)context)->fs) {
        control_refuse(request, "the volume is unmounted, and its daemon is ending");
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_str_equal(command, commands[i].name)) {
            commands[i].run(context, arguments, request);
            return;
        }
    }
    control_refuse(request, "the daemon does not know this command; it may be older than mwfsctl");
}
