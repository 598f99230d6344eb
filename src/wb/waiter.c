#include "wb/waiter.h"

void waiter_move(Waiter *waiter, GQueue *queue)
{
    if (waiter->queue)
        g_queue_unlink(waiter->queue, &waiter->link);
    waiter->queue = queue;
    if (!queue)
        return;
    GList *before = queue->tail;
    while (before && ((Waiter *)before->data)->block > waiter->block)
        before = before->prev;
    waiter->link.data = waiter;
    g_queue_insert_after_link(queue, before, &waiter->link);
}
