#include "net/switchboard.h"

typedef struct Port {
    Switchboard *board; // NULL if the peer is not in this process
    PeerId peer;
    PeerEvents events;
    Links way_out;
} Port;

typedef struct Letter {
    PeerId from;
    PeerId to;
    Message *message;
} Letter;

// The queue is emptied before the loop next sleeps.
struct Switchboard {
    Reactor *reactor;
    Timed timed;
    GQueue letters;
    Port ports[FIRST_MOUNT_PEER + 1];
};

static void letter_free(void *item)
{
    Letter *letter = item;
    message_free(letter->message);
    g_free(letter);
}

static bool is_here(const Switchboard *board, PeerId peer)
{
    return peer < G_N_ELEMENTS(board->ports) && board->ports[peer].board;
}

static LinkHealth health(void *context, PeerId peer)
{
    const Port *port = context;
    return is_here(port->board, peer) ? (LinkHealth){0}
                                      : port->way_out.health(port->way_out.context, peer);
}

static void post(void *context, PeerId to, const Message *message)
{
    const Port *port = context;
    if (!is_here(port->board, to)) {
        port->way_out.send(port->way_out.context, to, message);
        return;
    }
    Letter letter = {port->peer, to, message_copy(message)};
    g_queue_push_tail(&port->board->letters, g_memdup2(&letter, sizeof letter));
}

static Nanos deadline(void *context)
{
    const Switchboard *board = context;
    return board->letters.length > 0 ? 0 : NEVER;
}

static void deliver_all(void *context)
{
    Switchboard *board = context;
    for (Letter *letter; (letter = g_queue_pop_head(&board->letters)); letter_free(letter)) {
        const Port *port = &board->ports[letter->to];
        if (port->board)
            port->events.received(port->events.context, letter->from, letter->message);
    }
}

Switchboard *switchboard_new(Reactor *reactor)
{
    Switchboard *board = g_new0(Switchboard, 1);
    board->reactor = reactor;
    board->timed = (Timed){deadline, deliver_all, board};
    reactor_add(reactor, &board->timed);
    return board;
}

void switchboard_free(Switchboard *board)
{
    reactor_remove(board->reactor, &board->timed);
    g_queue_clear_full(&board->letters, letter_free);
    g_free(board);
}

Links switchboard_attach(Switchboard *board, PeerId peer, PeerEvents events, Links way_out)
{
    Port *port = &board->ports[peer];
    *port = (Port){board, peer, events, way_out};
    return (Links){post, port, health};
}

void switchboard_detach(Switchboard *board, PeerId peer)
{
    board->ports[peer] = (Port){0};
}
