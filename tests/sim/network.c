#include "network.h"

#include "describe.h"

static const Span lateness = {MILLISECOND, SECOND};

typedef struct Packet {
    GList link;
    Network *network;
    PeerId from;
    PeerId to;
    Message *message;
    Timer arrival;
} Packet;

// One direction of a link.
typedef struct Wire {
    LinkShape shape;
    Nanos busy_until;
    Nanos last_arrival;
    uint64_t backlog_bytes;
    bool muted;
} Wire;

struct Network {
    World *world;
    Span latency;
    LinkFaults faults;
    MessageHook *deliver;
    void *context;
    MessageFilter *filter;
    void *filter_context;
    GQueue travelling;
    GQueue waiting; // for a held peer
    bool held[MAX_PEERS];
    Wire wires[MAX_PEERS][MAX_PEERS];
};

Network *network_new(World *world, Span latency, MessageHook *deliver, void *context)
{
    Network *network = g_new0(Network, 1);
    network->world = world;
    network->latency = latency;
    network->deliver = deliver;
    network->context = context;
    return network;
}

static Wire *wire_of(const Packet *packet)
{
    return &packet->network->wires[packet->from][packet->to];
}

static uint64_t packet_bytes(const Packet *packet)
{
    return packet->message->block ? packet->message->block->size : 0;
}

static void packet_free(Packet *packet)
{
    wire_of(packet)->backlog_bytes -= packet_bytes(packet);
    timer_clear(&packet->arrival);
    message_free(packet->message);
    g_free(packet);
}

void network_drop_all(Network *network)
{
    while (network->travelling.head)
        packet_free(g_queue_pop_head_link(&network->travelling)->data);
    while (network->waiting.head)
        packet_free(g_queue_pop_head_link(&network->waiting)->data);
}

static void drop_from_queue(GQueue *packets, const Wire *wire)
{
    for (GList *link = packets->head, *next; link; link = next) {
        next = link->next;
        if (wire_of(link->data) == wire) {
            g_queue_unlink(packets, link);
            packet_free(link->data);
        }
    }
}

static void empty_wire(Network *network, Wire *wire)
{
    drop_from_queue(&network->travelling, wire);
    drop_from_queue(&network->waiting, wire);
    wire->busy_until = wire->last_arrival = 0;
}

void network_drop_between(Network *network, PeerId one, PeerId other)
{
    empty_wire(network, &network->wires[one][other]);
    empty_wire(network, &network->wires[other][one]);
}

void network_mute(Network *network, PeerId from, PeerId to, bool muted)
{
    network->wires[from][to].muted = muted;
}

void network_shape_link(Network *network, PeerId one, PeerId other, LinkShape shape)
{
    network->wires[one][other].shape = network->wires[other][one].shape = shape;
}

LinkHealth network_link_health(const Network *network, PeerId from, PeerId to)
{
    const Wire *wire = &network->wires[from][to];
    return (LinkHealth){.remote = true,
                        .bytes_per_second = wire->shape.bytes_per_second,
                        .backlog_bytes = wire->backlog_bytes};
}

void network_free(Network *network)
{
    network_drop_all(network);
    g_free(network);
}

static void trace_message(const Network *network, Envelope envelope, const char *fate)
{
    if (!network->world->trace)
        return;
    g_autofree char *text = describe_message(envelope.message);
    world_print(network->world, "%u>%u %s %s", envelope.from, envelope.to, fate, text);
}

static void arrive(void *context)
{
    Packet *packet = context;
    Network *network = packet->network;
    g_queue_unlink(&network->travelling, &packet->link);
    Envelope envelope = {packet->from, packet->to, packet->message};
    trace_message(network, envelope, "delivers");
    network->world->actor = envelope.to;
    network->deliver(network->context, envelope);
    packet_free(packet);
}

static void dispatch(Network *network, Packet *packet)
{
    if (network->held[packet->from] || network->held[packet->to]) {
        g_queue_push_tail_link(&network->waiting, &packet->link);
        return;
    }
    World *world = network->world;
    Wire *wire = wire_of(packet);
    wire->busy_until = MAX(wire->busy_until, world->clock.steady);
    if (wire->shape.bytes_per_second > 0)
        wire->busy_until += (Nanos)(packet_bytes(packet) * SECOND / wire->shape.bytes_per_second);
    Nanos due = wire->busy_until + wire->shape.delay + random_time(world, network->latency);
    due = wire->last_arrival = MAX(due, wire->last_arrival);
    if (random_chance(world, network->faults.late))
        due += random_time(world, lateness);
    g_queue_push_tail_link(&network->travelling, &packet->link);
    timer_set(world, &packet->arrival, due);
}

static void post(Network *network, Envelope envelope)
{
    Packet *packet = g_new(Packet, 1);
    *packet = (Packet){
        .link.data = packet,
        .network = network,
        .from = envelope.from,
        .to = envelope.to,
        .message = message_copy(envelope.message),
        .arrival = {.fire = arrive, .context = packet},
    };
    wire_of(packet)->backlog_bytes += packet_bytes(packet);
    dispatch(network, packet);
}

void network_send(Network *network, Envelope envelope)
{
    REQUIRE(envelope.to > 0 && envelope.to < MAX_PEERS && envelope.to != envelope.from,
            "peer %u sends to peer %u", envelope.from, envelope.to);
    if ((network->filter && !network->filter(network->filter_context, envelope)) ||
        network->wires[envelope.from][envelope.to].muted ||
        random_chance(network->world, network->faults.lost)) {
        trace_message(network, envelope, "loses");
        return;
    }
    post(network, envelope);
    if (random_chance(network->world, network->faults.repeated))
        post(network, envelope);
}

void network_set_faults(Network *network, LinkFaults faults)
{
    network->faults = faults;
}

void network_set_filter(Network *network, MessageFilter *filter, void *context)
{
    network->filter = filter;
    network->filter_context = context;
}

void network_hold(Network *network, PeerId peer)
{
    TRACE(network->world, "the links of %u are held", peer);
    network->held[peer] = true;
}

void network_release(Network *network, PeerId peer)
{
    TRACE(network->world, "the links of %u are released", peer);
    network->held[peer] = false;
    for (unsigned left = network->waiting.length; left > 0; left--)
        dispatch(network, g_queue_pop_head_link(&network->waiting)->data);
}
