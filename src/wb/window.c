#include "wb/window.h"

// Whether it is sent, and whether confirmed, follows from `last_block`.
typedef struct Request {
    GList link;
    BlockNumber last_block;
    uint64_t bytes;
    bool answered;
} Request;

void window_clear(Window *window)
{
    for (GList *link; (link = g_queue_pop_head_link(&window->requests));)
        g_free(link->data);
}

static bool answer_if_it_fits(Window *window, Request *request)
{
    if (request->bytes > window->limit_bytes - window->pending_bytes)
        return false;
    request->answered = true;
    window->pending_bytes += request->bytes;
    return true;
}

bool window_add(Window *window, BlockNumber last_block, uint64_t bytes, Waiter *waiter)
{
    Request *request = g_new(Request, 1);
    *request = (Request){.link.data = request, .last_block = last_block, .bytes = bytes};
    g_queue_push_tail_link(&window->requests, &request->link);
    if (answer_if_it_fits(window, request))
        return true;
    waiter->block = last_block;
    waiter->request = request;
    waiter_move(waiter, &window->held);
    return false;
}

void window_confirm(Window *window, BlockNumber confirmed, GQueue *ready)
{
    for (Request *request;
         (request = g_queue_peek_head(&window->requests)) && request->last_block <= confirmed;) {
        if (request->answered)
            window->pending_bytes -= request->bytes;
        g_queue_unlink(&window->requests, &request->link);
        g_free(request);
    }
    for (GList *link = window->held.head, *next; link; link = next) {
        next = link->next;
        Waiter *waiter = link->data;
        if (waiter->block <= confirmed || answer_if_it_fits(window, waiter->request)) {
            waiter->request = NULL;
            waiter_move(waiter, ready);
        }
    }
    g_assert(window->pending_bytes <= window->limit_bytes);
}
