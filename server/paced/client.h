/* One client: it sends a request, connecting if it must, and counts how that ends. */
#pragma once

#include "link.h"
#include "reply.h"

enum {
    CALLS_IN_A_TURN = 8 /* so that one long transfer cannot hold up the other clients */
};

struct client {
    struct link link;
    struct reply reply;  /* in HTTP/1.1 */
    struct http2 *http2; /* in HTTP/2 */
    int awaited;         /* requests that have not ended */
    bool busy, counted;
    bool may_retry; /* the connection was idle, so the server may just have closed it */
    uint64_t sent;
    int64_t began;   /* latency is counted from here */
    int64_t free_at; /* when it could next send */
};

/* Either call may end the request, which clears `busy` and sets `free_at`. */
void client_send(struct client *client, uint64_t turn, int64_t began, bool counted);
void client_handle(struct client *client, uint32_t events);

/* For either protocol: what a whole reply amounts to, and counting the end of one request. */
enum outcome client_judge(const struct reply *reply);
void client_count(struct client *client, enum outcome outcome);

/* Counts any request that it still has as unanswered, and closes its connection. */
void client_destroy(struct client *client, int64_t now);
