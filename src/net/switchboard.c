#include "net/switchboard.h"

typedef struct Port {
    Switchboard *board;
    PeerId peer;
    Receive *receive;
    void *context;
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

static void post(void *context, PeerId to, const Message *message)
{
    const Port *port = context;
    if (to >= G_N_ELEMENTS(port->board->ports))
        return;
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
        if (port->receive)
            port->receive(port->context, letter->from, letter->message);
    }
}

Switchboard *switchboard_new(Reactor *reactor)
{
    Switchboard *board = g_new0(Switchboard, 1);
    board->reactor = reactor;
    board->timed = (Timed){deadline, deliver_all, board};
    for (PeerId peer = 0; peer < G_N_ELEMENTS(board->ports); peer++)
        board->ports[peer] = (Port){.board = board, .peer = peer};
    reactor_add(reactor, &board->timed);
    return board;
}

void switchboard_free(Switchboard *board)
{
    reactor_remove(board->reactor, &board->timed);
    g_queue_clear_full(&board->letters, letter_free);
    g_free(board);
}

Links switchboard_links(Switchboard *board, PeerId peer)
{
    return (Links){.send = post, .context = &board->ports[peer]};
}

void switchboard_attach(Switchboard *board, PeerId peer, Receive *receive, void *context)
{
    board->ports[peer].receive = receive;
    board->ports[peer].context = context;
}
