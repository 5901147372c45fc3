/* One client's socket, with or without TLS, in a level-triggered epoll set. */
#pragma once

#include "tally.h"
#include "tls.h"

enum link_state {
    LINK_CLOSED,
    LINK_CONNECTING,
    LINK_HANDSHAKING,
    LINK_OPEN
};

/* Starts as all zeroes, but for the first three fields. */
struct link {
    int epoll;
    void *owner; /* comes back with each event */
    struct tally *tally;
    enum link_state state;
    int fd;
    uint32_t events;
    bool has_parked;
    int parked_fd;
    struct tls tls;
};

/* Starts to connect, then goes on after each event. A failure leaves the link closed. */
void link_open(struct link *link);
void link_continue_opening(struct link *link, uint32_t events);

/* These return a count or an IO_ value. Up to `skippable` bytes may be counted but not stored. */
ssize_t link_read(struct link *link, char *buffer, size_t size, uint64_t skippable);
ssize_t link_write(struct link *link, struct text bytes);

/* Asks for events when there is room to write, or stops asking. Reading is always watched. */
void link_watch_writes(struct link *link, bool wanted);

void link_close(struct link *link, bool server_closes);
void link_destroy(struct link *link);

static inline bool link_is_opening(const struct link *link)
{
    return link->state == LINK_CONNECTING || link->state == LINK_HANDSHAKING;
}
