// In a step every member checks its files from the same place on, and sums up its index there.
// Bricks may be at different positions, so pieces are compared only if they have one last change.
// The next step begins where the slowest brick stopped.
#include "mount/scrub.h"

#include "ctl/json.h"

#define OBJECTS_PER_WEIGHING 8192
#define PIECES_PER_STEP 1024

typedef struct Step Step;

typedef struct Inquiry {
    Call call; // first, so that a Call is its Inquiry
    Step *step;
    GBytes *answer; // NULL if the brick gave none
    Codec reader;
    Piece piece; // the first that has not been judged
    bool has_piece;
} Inquiry;

struct Step {
    Fs *fs;
    ControlRequest *request;
    BrickSet members;
    unsigned awaited;
    Inquiry inquiries[MAX_BRICKS];
};

static ScrubCursor cursor_from_json(const json_t *object)
{
    return (ScrubCursor){json_get_count(object, "id"), json_get_count(object, "within")};
}

static json_t *cursor_to_json(ScrubCursor cursor)
{
    return json_pack("{so so}", "id", json_count(cursor.id), "within", json_count(cursor.within));
}

static json_t *path_to_json(const Piece *piece)
{
    g_autofree char *path =
        piece->path.size ? g_strndup((const char *)piece->path.data, piece->path.size) : NULL;
    return json_printable(path);
}

static Inquiry *inquiry_of(Step *step, BrickNumber brick)
{
    return &step->inquiries[brick - 1];
}

static void take_piece(Inquiry *inquiry)
{
    inquiry->has_piece = answer_next_piece(&inquiry->reader, &inquiry->piece);
}

// Those whose next pieces come first of all.
static BrickSet foremost(Step *step)
{
    BrickSet bricks = 0;
    ScrubCursor first = {0};
    FOR_EACH_BRICK (brick, step->members) {
        const Inquiry *inquiry = inquiry_of(step, brick);
        if (!inquiry->has_piece || (bricks && scrub_cursor_is_before(first, inquiry->piece.at)))
            continue;
        bricks = bricks && !scrub_cursor_is_before(inquiry->piece.at, first) ? bricks : 0;
        bricks |= brick_bit(brick);
        first = inquiry->piece.at;
    }
    return bricks;
}

// A brick is put right only by a majority of those that can tell. With none, all are at fault.
static bool index_is_at_fault(Step *step, BrickSet bricks, BrickNumber brick)
{
    const Piece *own = &inquiry_of(step, brick)->piece;
    unsigned witnesses = 0;
    unsigned most = 0;
    unsigned alike = 0;
    FOR_EACH_BRICK (witness, bricks) {
        const Piece *told = &inquiry_of(step, witness)->piece;
        if (!own->digest || !told->digest || !position_equal(told->changed, own->changed))
            continue;
        unsigned backers = 0;
        FOR_EACH_BRICK (other, bricks)
            backers += inquiry_of(step, other)->piece.digest == told->digest;
        witnesses++;
        most = MAX(most, backers);
        alike += told->digest == own->digest;
    }
    if (witnesses == 0 || alike > witnesses / 2)
        return false;
    if (most > witnesses / 2)
        fs_distrust_index(step->fs, brick);
    return true;
}

static json_t *finding_to_json(BrickNumber brick, const Piece *piece, Flaw flaw)
{
    static const char *const names[] = {
        [FLAW_DATA] = "data", [FLAW_NAMES] = "names", [FLAW_INDEX] = "index"};
    return json_pack("{so so ss so}", "brick", json_count(brick), "at", cursor_to_json(piece->at),
                     "flaw", names[flaw], "path", path_to_json(piece));
}

static json_t *judge_pieces(Step *step)
{
    json_t *findings = json_array();
    FOR_EACH_BRICK (brick, step->members) {
        Inquiry *inquiry = inquiry_of(step, brick);
        inquiry->reader = codec_reader(inquiry->answer ? bytes_of(inquiry->answer) : (Bytes){0});
        take_piece(inquiry);
    }
    for (BrickSet bricks; (bricks = foremost(step));) {
        FOR_EACH_BRICK (brick, bricks) {
            const Piece *piece = &inquiry_of(step, brick)->piece;
            Flaw flaw = index_is_at_fault(step, bricks, brick) ? FLAW_INDEX : piece->flaw;
            if (flaw)
                json_array_append_new(findings, finding_to_json(brick, piece, flaw));
        }
        FOR_EACH_BRICK (brick, bricks)
            take_piece(inquiry_of(step, brick));
    }
    return findings;
}

// Where an answer's pieces end, and their weight, which is 0 if it has none. False if it is
// nonsense.
static bool sum_up(Bytes answer, Piece *sum)
{
    *sum = (Piece){0};
    Codec reader = codec_reader(answer);
    for (Piece piece; answer_next_piece(&reader, &piece);) {
        sum->next = piece.next;
        sum->path = piece.path;
        sum->weight += piece.weight;
    }
    return !reader.failed;
}

static json_t *progress_to_json(const Piece *sum)
{
    return json_pack("{so so}", "next", sum->next.id ? cursor_to_json(sum->next) : json_null(),
                     "weight", json_count(sum->weight));
}

static void conclude(Step *step)
{
    json_t *skipped = json_array();
    Piece least = {0};
    FOR_EACH_BRICK (brick, step->members) {
        GBytes *answer = inquiry_of(step, brick)->answer;
        Piece sum;
        if (!answer || !sum_up(bytes_of(answer), &sum))
            json_array_append_new(skipped, json_count(brick));
        else if (sum.next.id && (!least.next.id || scrub_cursor_is_before(sum.next, least.next)))
            least = sum;
    }
    json_t *result = progress_to_json(&least);
    json_object_set_new(result, "path", path_to_json(&least));
    json_object_set_new(result, "skipped", skipped);
    json_object_set_new(result, "findings", judge_pieces(step));
    control_reply(step->request, result);
    FOR_EACH_BRICK (brick, step->members)
        g_bytes_unref(inquiry_of(step, brick)->answer);
    g_free(step);
}

static void on_checked(Call *call)
{
    Inquiry *inquiry = (Inquiry *)call;
    if (!call->error)
        inquiry->answer = g_bytes_new(call->output.data, call->output.size);
    if (--inquiry->step->awaited == 0)
        conclude(inquiry->step);
}

void scrub_step(Fs *fs, const json_t *arguments, ControlRequest *request)
{
    BrickSet members = fs_status(fs).replica.numbers;
    Step *step = g_new(Step, 1);
    *step = (Step){fs, request, members, .awaited = brick_set_size(members)};
    ScrubCursor from = cursor_from_json(json_object_get(arguments, "at"));
    uint32_t limit = json_is_true(json_object_get(arguments, "one_piece")) ? 1 : PIECES_PER_STEP;
    FOR_EACH_BRICK (brick, members) {
        Inquiry *inquiry = inquiry_of(step, brick);
        *inquiry = (Inquiry){
            {.type = CALL_SCRUB, .id = ROOT_ID, .scrub = {brick, from, limit}, .done = on_checked},
            .step = step,
        };
        fs_submit(fs, &inquiry->call);
    }
}

typedef struct Weighing {
    Call call; // first, so that a Call is its Weighing
    ControlRequest *request;
} Weighing;

static void on_weighed(Call *call)
{
    g_autofree Weighing *weighing = (Weighing *)call;
    Piece sum;
    if (call->error || !sum_up(call->output, &sum))
        control_refuse(weighing->request, "no brick can read its index; see `mwfsctl status`");
    else
        control_reply(weighing->request, progress_to_json(&sum));
}

void scrub_weigh_volume(Fs *fs, const json_t *arguments, ControlRequest *request)
{
    ScrubArguments scrub = {0, cursor_from_json(json_object_get(arguments, "at")),
                            OBJECTS_PER_WEIGHING};
    Weighing *weighing = g_new(Weighing, 1);
    *weighing = (Weighing){{.type = CALL_SCRUB, .id = ROOT_ID, .scrub = scrub, .done = on_weighed},
                           request};
    fs_submit(fs, &weighing->call);
}
