#include "host/switchboard.h"

struct Port {
    Switchboard *board;
    PeerId peer;
    PeerEvents events;
    Links way_out;
};

// It names ports, since a number may pass to another brick while it waits.
typedef struct Letter {
    const Port *from;
    const Port *to;
    Message *message;
} Letter;

// The queue is emptied before the loop next sleeps.
struct Switchboard {
    Reactor *reactor;
    Timed timed;
    GQueue letters;
    Port *seats[FIRST_MOUNT_PEER + 1];
};

static void letter_free(void *item)
{
    Letter *letter = item;
    message_free(letter->message);
    g_free(letter);
}

static bool is_here(const Switchboard *board, PeerId peer)
{
    return peer < G_N_ELEMENTS(board->seats) && board->seats[peer];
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
    if (port->peer == 0)
        return;
    if (!is_here(port->board, to)) {
        port->way_out.send(port->way_out.context, to, message);
        return;
    }
    Letter letter = {port, port->board->seats[to], message_copy(message)};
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
        const PeerEvents *events = &letter->to->events;
        if (letter->from->peer != 0 && letter->to->peer != 0)
            events->received(events->context, letter->from->peer, letter->message);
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

Port *port_new(Switchboard *board, PeerEvents events, Links way_out)
{
    Port port = {board, 0, events, way_out};
    return g_memdup2(&port, sizeof port);
}

void port_free(Port *port)
{
    GQueue *letters = &port->board->letters;
    for (guint left = letters->length; left > 0; left--) {
        Letter *letter = g_queue_pop_head(letters);
        if (letter->from == port || letter->to == port)
            letter_free(letter);
        else
            g_queue_push_tail(letters, letter);
    }
    port_seat(port, 0);
    g_free(port);
}

void port_seat(Port *port, PeerId peer)
{
    Port **seats = port->board->seats;
    seats[port->peer] = NULL;
    if (seats[peer])
        seats[peer]->peer = 0;
    port->peer = peer;
    seats[peer] = peer != 0 ? port : NULL;
}

Links port_links(Port *port)
{
    return (Links){post, port, health};
}
