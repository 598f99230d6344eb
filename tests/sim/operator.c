#include "operator.h"

#include "random_config.h"

#define MOST_CHANGES 5

struct Operator {
    Cluster *cluster;
    Timer timer;
    unsigned changes_left;
};

static const Span pause_time = {10 * MILLISECOND, 3 * SECOND};

bool mount_is_changing_members(const Mount *mount)
{
    ChangeStep step = mount->fs ? fs_status(mount->fs).replica.change : CHANGE_NONE;
    return step != CHANGE_NONE && step != CHANGE_FAILED;
}

// Of two recruits, a brick could not tell which is asking. Retired bricks are left running.
static void dismiss_recruits(Cluster *cluster)
{
    FOR_EACH_BRICK (brick, cluster_bricks(cluster) & ~monitor_members(cluster->monitor)) {
        Host *host = &cluster->hosts[brick - 1];
        if (host->identity.number == RECRUIT && !(cluster->former_members & brick_bit(brick))) {
            cluster_crash_brick(cluster, brick, false);
            host->kept_down = true;
        }
    }
}

static void change_members(Mount *mount)
{
    Cluster *cluster = mount->cluster;
    BrickSet numbers = members_numbers(&mount->members);
    unsigned count = brick_set_size(numbers);
    MemberChange change = {.number = (BrickNumber)random_between(cluster->world, 1, count + 1)};
    bool is_member = numbers & brick_bit(change.number);
    bool removes = is_member && random_chance(cluster->world, 40);
    if (removes ? cluster->config.may_damage && count == 3 : !is_member && count == MOST_BRICKS)
        return;
    cluster->former_members |= monitor_members(cluster->monitor);
    dismiss_recruits(cluster);
    if (!removes)
        change.id = uuid_of_host(cluster_recruit(mount));
    g_autoptr(GError) error = NULL;
    fs_change_members(mount->fs, &change, &error);
    TRACE(cluster->world, "brick %u is to be host %u: %s", change.number, host_of_uuid(&change.id),
          error ? error->message : "begun");
}

// The one that is making a change, if any is.
static Mount *pick_mount(const Cluster *cluster)
{
    Mount *picked = NULL;
    unsigned alive = 0;
    FOR_EACH_POINTER (Mount, mount, cluster->mounts) {
        if (mount_is_changing_members(mount))
            return mount;
        if (mount->fs && random_between(cluster->world, 0, alive++) == 0)
            picked = mount;
    }
    return picked;
}

static void act(void *context)
{
    Operator *admin = context;
    World *world = admin->cluster->world;
    Mount *mount = pick_mount(admin->cluster);
    timer_set(world, &admin->timer, world->clock.steady + random_time(world, pause_time));
    if (!mount || mount->frozen || fs_state(mount->fs) != FS_SERVING)
        return;
    if (mount_is_changing_members(mount)) {
        if (random_chance(world, 5))
            fs_cancel_change(mount->fs);
    } else if (admin->changes_left > 0) {
        admin->changes_left--;
        change_members(mount);
    }
}

Operator *operator_start(Cluster *cluster)
{
    Operator *admin = g_new(Operator, 1);
    *admin = (Operator){cluster, {.fire = act, .context = admin}, MOST_CHANGES};
    timer_set(cluster->world, &admin->timer, 0);
    return admin;
}

void operator_stop(Operator *admin)
{
    timer_clear(&admin->timer);
    g_free(admin);
}
