/* One thread's share of the clients, and when each of them sends. */
#pragma once

#include "client.h"

struct worker {
    int index, epoll, timer;
    struct client *clients;
    int count, busy, opening;
    int *queue, queue_head; /* a ring of the clients that are not busy, soonest free first */
    uint64_t turn;          /* of its next request, among all threads' requests */
    int64_t start, timer_at;
    struct tally tally;
};

/* Makes the clients, and opens the connections that are to be open before the clock starts. */
void worker_prepare(struct worker *worker, int index);

/* Sends the load, waits for the last replies, and closes everything. */
void worker_run(struct worker *worker, int64_t start);
