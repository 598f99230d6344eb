#include "check_main.h"

#include "ctl/json.h"
#include "ctl/metrics.h"
#include "ctl/plan_report.h"
#include "ctl/report.h"
#include "ctl/status_text.h"

#include <string.h>
#include <unistd.h>

static Options options;
static SourceBrick sources[4];

static void resolve(const char *text, unsigned bricks)
{
    options = options_default();
    ck_assert(options_parse(&options, text, NULL) && options_resolve(&options, bricks, NULL));
}

// SOURCE lists the bricks in another order than their numbers.
static Report healthy_report(void)
{
    resolve("confirms=2", 3);
    sources[0] = (SourceBrick){"/c", 3, NULL};
    sources[1] = (SourceBrick){"/a", 1, NULL};
    sources[2] = (SourceBrick){"/b", 2, NULL};
    ReplicaStatus replica = {
        .stream = 4,
        .sent = 40,
        .confirmed = 39,
        .committed = 38,
        .released = 30,
        .confirms = 2,
        .commits = 2,
        .commit_requests = 11,
        .blocks_resent = 12,
        .numbers = brick_set_all(3),
        .members =
            {{.rank = 2, .latency = 1500000, .durable = 39, .applied = 38, .bytes_sent = MIB},
             {.rank = 1, .latency = 250000, .durable = 38, .applied = 30},
             {.rank = 3, .applied = 37}},
    };
    return (Report){
        .mount_point = "/mnt/x",
        .volume_id = "v-1",
        .options = &options,
        .sources = sources,
        .source_count = 3,
        .source = "/a,/b,/c",
        .status = {.pending_bytes = 512 * KIB,
                   .buffered_bytes = 3 * MIB / 2,
                   .waiting_calls = 5,
                   .replica = replica},
        .token = 0xa1,
        .description = "process 7 on s1, mounted at /mnt/x",
        .sharing.has_turn = true,
        .space = {.total_bytes = 8 * GIB, .free_bytes = GIB, .total_inodes = 90, .free_inodes = 80},
        .fuse_requests = 100,
        .fuse_writes = 60,
    };
}

// `expected` has ' for ".
static void assert_json(const json_t *value, const char *expected)
{
    g_autofree char *line = json_to_line(value, JSON_COMPACT | JSON_ENCODE_ANY);
    ck_assert_str_eq(g_strdelimit(g_strchomp(line), "\"", '\''), expected);
}

static void assert_text(const Report *report, const char *pattern)
{
    g_autoptr(json_t) status = report_to_json(report);
    g_autofree char *text = status_to_text(status);
    ck_assert_msg(g_pattern_match_simple(pattern, text), "%s", text);
}

START_TEST(a_broken_pair_is_named_once)
{
    Report report = healthy_report();
    report.status.replica.members[0].unreachable = brick_bit(3);
    report.status.replica.members[2].unreachable = brick_bit(1);
    assert_text(
        &report,
        "*/c\n\n  Bricks 1 and 3 cannot reach each other, so the mount sends an extra copy.\n");
}
END_TEST

START_TEST(the_json_keeps_its_names)
{
    Report report = healthy_report();
    g_autoptr(json_t) status = report_to_json(&report);
    ck_assert_uint_eq(json_get_count(status, "pid"), (uint64_t)getpid());
    ck_assert_str_eq(json_get_text(status, "version", ""), MWFS_VERSION);
    ck_assert_uint_eq(json_get_count(json_object_get(status, "options"), "confirms"), 2);
    assert_json(json_array_get(json_object_get(status, "bricks"), 0),
                "{'number':1,'address':'/a','state':'in-service','reason':null,'rank':2,"
                "'latency_seconds':0.0015,'durable':39,'applied':38,'sent_bytes':1048576,"
                "'unreachable':[],'heal':null,'healed_bytes':0,'wanted_bytes':0,'doubted':false,"
                "'sole':false,'link':null,'slow':null}");
    json_object_del(status, "bricks");
    json_object_del(status, "pid");
    json_object_del(status, "version");
    json_object_del(status, "options");
    assert_json(
        status,
        "{'mount_point':'/mnt/x','volume':'v-1','healthy':true,'pending_bytes':524288,"
        "'buffered_bytes':1572864,'waiting_calls':5,"
        "'stream':{'id':4,'sent':40,'confirmed':39,'committed':38,'released':30},"
        "'quorum':{'confirms':2,'commits':2},"
        "'space':{'total_bytes':8589934592,'free_bytes':1073741824,'total_inodes':90,"
        "'free_inodes':80},"
        "'counters':{'fuse_requests':100,'fuse_writes':60,'commit_requests':11,'blocks_resent':12},"
        "'refused':[],'change':null,'source':'/a,/b,/c','source_is_outdated':false,"
        "'sharing':{'mount_count':1,'has_turn':true,'has_lapsed':false,'waiting_calls':0,"
        "'times_dropped':0,'objects_lost':0},"
        "'mounts':[{'id':'00000000000000a1','description':'process 7 on s1, mounted at /mnt/x',"
        "'pid':7,'contention':null}]}");
}
END_TEST

START_TEST(the_text_has_a_verdict_then_fill_options_and_bricks)
{
    Report report = healthy_report();
    assert_text(&report, "/mnt/x: healthy, 3 of 3 bricks in service\n"
                         "  unconfirmed    512K of 1M\n"
                         "  commit buffer  1.5M of 64M\n"
                         "  waiting calls  5\n"
                         "  blocks         40 sent, 39 confirmed, 38 committed\n"
                         "  bricks needed  2 to confirm, 2 to commit\n"
                         "  free space     1G of 8G\n"
                         "  volume         v-1, stream 4, pid *\n"
                         "  options        window=1M * confirms=2 *heal-rate=0\n"
                         "\n"
                         "  BRICK  STATE       RANK  LATENCY  LAG  SENT  LINK  ADDRESS\n"
                         "  1      in-service  2     1.5ms    0    1M    -     /a\n"
                         "  2      in-service  1     250us    8    0     -     /b\n"
                         "  3      in-service  3     -        1    0     -     /c\n");
}
END_TEST

static const struct {
    MemberStatus member;
    const char *pattern;
} slow_bricks[] = {
    {{.applied = 1000, .link = {.remote = true, .bytes_per_second = MIB}, .has_slow_link = true},
     "*  1M/s  /b*Brick 2 is the slow one: the mount's link*priority 1*"},
    {{.durable = 1000, .applied = 100}, "*Brick 2 is the slow one: its disk is behind*"},
    {{.durable = 100, .applied = 100}, "*Brick 2 is the slow one: its disk, or its link*"},
    {{.state = MEMBER_CATCHING_UP, .was_too_slow = true}, "*Brick 2 is the slow one*"},
    {{.durable = 1000, .applied = 950}, "*  /c\n"},
};

START_TEST(the_slow_brick_is_named)
{
    Report report = healthy_report();
    ReplicaStatus *replica = &report.status.replica;
    replica->committed = replica->members[0].applied = replica->members[2].applied = 1000;
    replica->members[1] = slow_bricks[_i].member;
    assert_text(&report, slow_bricks[_i].pattern);
}
END_TEST

static const struct {
    MemberStatus member;
    const char *pattern;
} outages[] = {
    {{.state = MEMBER_ABSENT}, "*  absent  *Brick 2 is out: it cannot be reached*Bring it back*"},
    {{.state = MEMBER_CATCHING_UP}, "*  catching-up  *Brick 2 is out: it is fetching*--wait*"},
    {{.state = MEMBER_STALLED}, "*  stalled  *Brick 2 is out: its disk hangs*Check its disk*"},
    {{.state = MEMBER_HEALING}, "*  healing  *is out: it is copying*finding what differs*--wait*"},
    {{.state = MEMBER_HEALING,
      .health = {.healed_bytes = GIB, .wanted_bytes = 3 * GIB},
      .heal_speed = 100 * MIB},
     "*Progress: 25%, 1G of 4G at 100M/s, 31s left.\n*"},
    {{.state = MEMBER_FAILED, .reason = "No space"}, "*  failed  *is out: No space\n*Mend*"},
};

START_TEST(a_brick_that_is_out_comes_with_a_cause_and_a_cure)
{
    Report report = healthy_report();
    report.status.replica.members[1] = outages[_i].member;
    assert_text(&report, "/mnt/x: DEGRADED, 2 of 3 bricks in service\n*");
    assert_text(&report, outages[_i].pattern);
    report.status.replica.members[2] = outages[_i].member;
    assert_text(&report, "/mnt/x: CANNOT WRITE, 1 of 3 bricks in service; writing needs 2\n*");
}
END_TEST

static const struct {
    MemberStatus member;
    const char *pattern;
} ailments[] = {
    {{.health.wanted_bytes = MIB}, "*: HEALING, 3 of 3 *Brick 2 serves, and is mending*0 of 1M.\n"},
    {{.health = {.wanted_bytes = MIB, .forsaken = true}}, "*: DAMAGED, *1M left, which no brick*"},
    {{.health.doubted = true}, "*: HEALING, *Brick 2 may be an old copy*"},
    {{.sole = true}, "*: HEALING, *Brick 2 is sole*"},
};

START_TEST(a_brick_in_service_may_still_spoil_the_verdict)
{
    Report report = healthy_report();
    report.status.replica.members[1] = ailments[_i].member;
    assert_text(&report, ailments[_i].pattern);
}
END_TEST

START_TEST(a_change_shows_the_progress_of_its_own_heal)
{
    Report report = healthy_report();
    uint64_t healed_before[BRICK_SLOTS] = {[RECRUIT - 1] = MIB};
    report.healed_before = healed_before;
    report.change = (ChangeReport){2, "/d"};
    report.status.replica.change = CHANGE_FILLING;
    report.status.replica.members[RECRUIT - 1] = (MemberStatus){
        .state = MEMBER_HEALING, .health = {.healed_bytes = 2 * MIB, .wanted_bytes = MIB}};
    assert_text(&report, "*: CHANGING, *\n  /d is becoming brick 2; filling: 50%, 1M of 2M.\n");
}
END_TEST

START_TEST(a_removed_brick_that_source_still_names_leaves_a_gap_and_does_no_harm)
{
    Report report = healthy_report();
    report.status.replica.numbers &= ~brick_bit(1);
    report.status.replica.members[0].state = MEMBER_ABSENT;
    report.status.replica.members[1].unreachable = brick_bit(3);
    sources[1] = (SourceBrick){"/a", 0, "has been removed"};
    report.source = "/b,/c";
    report.source_is_outdated = true;
    assert_text(&report, "/mnt/x: healthy, 2 of 2 *ADDRESS\n  2 *Bricks 2 and 3 cannot*"
                         "/a has been removed\n*should now be /b,/c\n");
}
END_TEST

START_TEST(a_refused_brick_spoils_the_verdict_and_any_name_stays_text)
{
    Report report = healthy_report();
    report.mount_point = "/mnt/\xc3\xa9\n";
    sources[report.source_count++] = (SourceBrick){"/d\xff\x1b[2J", 0, "is empty; mount its disk"};
    g_autoptr(json_t) status = report_to_json(&report);
    ck_assert(json_is_false(json_object_get(status, "healthy")));
    assert_json(json_object_get(status, "refused"),
                "[{'address':'/d\\\\xff\\\\x1b[2J','reason':'is empty; mount its disk'}]");
    assert_text(&report, "/mnt/\xc3\xa9\\x0a: DEGRADED, 3 of 3 bricks in service, 1 refused\n*"
                         "brick /d\\xff\\x1b[2J is empty; mount its disk\n");
}
END_TEST

static Report shared_report(void)
{
    Report report = healthy_report();
    report.sharing = (SharingStatus){
        .peer_count = 2,
        .peers = {{0xb2, "process 8 on s\"2\x1b[2J, mounted at /y", 3, 40, 50, 2 * SECOND},
                  {.token = 0xc3, .description = ""}},
        .calls_waiting = 4};
    return report;
}

START_TEST(other_mounts_are_listed_with_their_contention)
{
    Report report = shared_report();
    assert_text(&report,
                "/mnt/x: healthy, *  waiting calls  5, 4 for other mounts\n*/c\n\n"
                "  MOUNT  LEASES  ASKED  ASKS  WAIT  WHERE\n"
                "  this   -       -      -     -     process 7 on s1, mounted at /mnt/x\n"
                "  other  3       40     50    2s    process 8 on s\"2\\x1b[2J, mounted at /y\n"
                "  other  0       0      0     -     -\n\n"
                "  Calls have waited 2s for another mount: process 8 on s\"2\\x1b[2J, *");
    g_autoptr(json_t) status = report_to_json(&report);
    assert_json(json_array_get(json_object_get(status, "mounts"), 2),
                "{'id':'00000000000000c3','description':null,'pid':null,'contention':{'leases':0,"
                "'asks_sent':0,'asks_received':0,'awaited_seconds':0.0}}");
}
END_TEST

START_TEST(metrics_have_a_sample_for_each_other_mount)
{
    Report report = shared_report();
    g_autoptr(json_t) status = report_to_json(&report);
    g_autofree char *text = metrics_to_text(status);
    ck_assert_ptr_nonnull(strstr(text, "\nmwfs_mounts{mount=\"/mnt/x\"} 3\n"));
    ck_assert_ptr_nonnull(strstr(text, "gauge\nmwfs_peer_leases{mount=\"/mnt/x\","
                                       "peer=\"00000000000000b2\",description=\"process 8 on "
                                       "s\\\"2\\\\x1b[2J, mounted at /y\"} 3\n"));
    ck_assert_ptr_null(strstr(text, "(null)"));
}
END_TEST

START_TEST(a_lapsed_lease_spoils_the_verdict_and_lost_changes_stay_beside_it)
{
    Report report = healthy_report();
    report.sharing = (SharingStatus){.has_lapsed = true};
    assert_text(&report, "/mnt/x: CUT OFF, 3 of 3 bricks in service; its lease has lapsed\n*"
                         "Too few bricks have renewed*Bring the bricks*");
    g_autoptr(json_t) status = report_to_json(&report);
    ck_assert(json_is_false(json_object_get(status, "healthy")));
    report.sharing = (SharingStatus){.times_dropped = 1, .objects_lost = 2};
    assert_text(&report, "/mnt/x: healthy, 3 of 3 bricks in service; LOST CHANGES to 2 files\n*"
                         "dropped this one 1 time,*changes to 2 files.\n*The log names them*");
}
END_TEST

START_TEST(a_member_that_source_leaves_out_has_no_address)
{
    Report report = healthy_report();
    report.source_count = 2;
    report.status.replica.members[1] = (MemberStatus){.state = MEMBER_ABSENT};
    g_autoptr(json_t) status = report_to_json(&report);
    const json_t *brick = json_array_get(json_object_get(status, "bricks"), 1);
    assert_json(json_object_get(brick, "address"), "null");
    assert_json(json_object_get(brick, "rank"), "null");
}
END_TEST

START_TEST(a_status_of_another_shape_is_still_shown)
{
    g_autoptr(json_t) status =
        json_loads("{\"mount_point\":\"\\u001b\",\"options\":{\"window\":-1,\"key\":3,\"timeout\":"
                   "1e300},\"stream\":7,\"bricks\":[1,{\"state\":\"healing\\u001b\"}]}",
                   0, NULL);
    g_autofree char *text = status_to_text(status);
    ck_assert_ptr_nonnull(strstr(text, "healing\\x1b"));
    ck_assert_ptr_null(strchr(text, '\x1b'));
}
END_TEST

static const struct {
    unsigned bricks;
    const char *options;
    const char *sent;
    const char *tolerated;
} outlooks[] = {
    {1, "", "{'mount':1,'bricks':0}", "{'writing':0,'mounting':0,'confirmed':0,'committed':0}"},
    {2, "confirms=2,min-confirms=1", "{'mount':1,'bricks':1}",
     "{'writing':1,'mounting':1,'confirmed':1,'committed':1}"},
    {3, "multi-write=0", "{'mount':3,'bricks':0}",
     "{'writing':1,'mounting':1,'confirmed':0,'committed':1}"},
    {7, "multi-write=3,redundancy=2,confirms=5", "{'mount':2,'bricks':5}",
     "{'writing':2,'mounting':2,'confirmed':4,'committed':4}"},
};

START_TEST(a_plan_counts_traffic_and_failures)
{
    resolve(outlooks[_i].options, outlooks[_i].bricks);
    g_autoptr(json_t) plan = plan_to_json(&options);
    assert_json(json_object_get(plan, "sent_per_byte"), outlooks[_i].sent);
    assert_json(json_object_get(plan, "failures_tolerated"), outlooks[_i].tolerated);
}
END_TEST

START_TEST(a_plan_shows_its_routes)
{
    resolve("multi-write=2,confirms=2,map=200", 3);
    g_autoptr(json_t) plan = plan_to_json(&options);
    assert_json(json_object_get(plan, "ranking"), "[3,1,2]");
    assert_json(json_object_get(plan, "routes"),
                "[{'entries':[{'brick':3,'duty':[1,2],'count':2}]},"
                "{'entries':[{'brick':1,'duty':[2,3],'count':2}]}]");
    g_autofree char *text = plan_to_text(&options);
    ck_assert_msg(g_pattern_match_simple("3 bricks with multi-write=2,*\n"
                                         "  BRICK  RANK  S1           S2\n"
                                         "  1      2     via 3        in(2) > 2,3\n"
                                         "  2      3     via 3        via 1\n"
                                         "  3      1     in(2) > 1,2  via 1\n"
                                         "*by the mount    1\n  between bricks  2\n*",
                                         text),
                  "%s", text);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_slow_brick_is_named, 0, G_N_ELEMENTS(slow_bricks));
    tcase_add_test(tests, the_json_keeps_its_names);
    tcase_add_test(tests, a_broken_pair_is_named_once);
    tcase_add_test(tests, the_text_has_a_verdict_then_fill_options_and_bricks);
    tcase_add_loop_test(tests, a_brick_that_is_out_comes_with_a_cause_and_a_cure, 0,
                        G_N_ELEMENTS(outages));
    tcase_add_loop_test(tests, a_brick_in_service_may_still_spoil_the_verdict, 0,
                        G_N_ELEMENTS(ailments));
    tcase_add_test(tests, a_change_shows_the_progress_of_its_own_heal);
    tcase_add_test(tests, a_removed_brick_that_source_still_names_leaves_a_gap_and_does_no_harm);
    tcase_add_test(tests, a_refused_brick_spoils_the_verdict_and_any_name_stays_text);
    tcase_add_test(tests, other_mounts_are_listed_with_their_contention);
    tcase_add_test(tests, metrics_have_a_sample_for_each_other_mount);
    tcase_add_test(tests, a_lapsed_lease_spoils_the_verdict_and_lost_changes_stay_beside_it);
    tcase_add_test(tests, a_member_that_source_leaves_out_has_no_address);
    tcase_add_test(tests, a_status_of_another_shape_is_still_shown);
    tcase_add_loop_test(tests, a_plan_counts_traffic_and_failures, 0, G_N_ELEMENTS(outlooks));
    tcase_add_test(tests, a_plan_shows_its_routes);
}
