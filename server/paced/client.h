/* One client: it sends a request, connecting if it must, and counts how that ends. */
#pragma once

#include "link.h"
#include "reply.h"

struct client {
    struct link link;
    struct reply reply;
    bool busy, counted;
    bool may_retry; /* the connection was idle, so the server may just have closed it */
    uint64_t sent;
    int64_t began;   /* latency is counted from here */
    int64_t free_at; /* when it could next send */
};

/* Either call may end the request, which clears `busy` and sets `free_at`. */
void client_send(struct client *client, const struct request *request, int64_t began, bool counted);
void client_handle(struct client *client, uint32_t events);

/* Counts its request, if it has one, as unanswered. */
void client_give_up(struct client *client, int64_t now);
