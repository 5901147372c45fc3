#include "link.h"

#include "fail.h"
#include "flags.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

#ifndef IP_LOCAL_PORT_RANGE
#define IP_LOCAL_PORT_RANGE 51
#endif

static void watch(struct link *link, int operation, uint32_t events)
{
    struct epoll_event event = {events, {.ptr = link->owner}};
    must(epoll_ctl(link->epoll, operation, link->fd, &event), "watch a socket");
    link->events = events;
}

void link_watch_writes(struct link *link, bool wanted)
{
    uint32_t events = wanted ? EPOLLIN | EPOLLOUT : EPOLLIN;
    if (events != link->events)
        watch(link, EPOLL_CTL_MOD, events);
}

void link_open(struct link *link)
{
    const union address *to = &flags.address;
    link->fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (link->fd < 0)
        return;
    setsockopt(link->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* connect() tries every even port before an odd one, which is slow once half are in use. Since
     * Linux 6.8, a range on the socket stops that. This one, 0 to 65535, narrows nothing. */
    setsockopt(link->fd, IPPROTO_IP, IP_LOCAL_PORT_RANGE, &(uint32_t){0xffff0000},
               sizeof(uint32_t));
    if (connect(link->fd, &to->any, sizeof *to) < 0 && errno != EINPROGRESS) {
        close(link->fd);
        return;
    }
    link->state = LINK_CONNECTING;
    watch(link, EPOLL_CTL_ADD, EPOLLIN | EPOLLOUT);
}

static void continue_handshake(struct link *link)
{
    ssize_t result = tls_handshake(&link->tls, link->fd);
    if (result == 0 || result == IO_FAILED) {
        link_close(link, false);
        return;
    }
    link_watch_writes(link, result == IO_WANTS_WRITE);
    if (result < 0)
        return;
    link->state = LINK_OPEN;
    if (tls_resumed(&link->tls))
        link->tally->resumed_handshakes++;
    else
        link->tally->full_handshakes++;
}

void link_continue_opening(struct link *link, uint32_t events)
{
    if (link->state == LINK_CONNECTING) {
        if (events & (EPOLLERR | EPOLLHUP)) {
            link_close(link, false);
            return;
        }
        link->tally->opened++;
        link->state = flags.tls ? LINK_HANDSHAKING : LINK_OPEN;
    }
    if (flags.tls)
        continue_handshake(link);
    else
        link_watch_writes(link, false);
}

ssize_t link_read(struct link *link, char *buffer, size_t size, uint64_t skippable)
{
    if (flags.tls)
        return tls_read(&link->tls, buffer, size);
    /* With MSG_TRUNC, TCP drops the bytes without copying them. A short rest is not worth it. */
    ssize_t count = skippable >= size / 16
                        ? recv(link->fd, buffer, skippable < size ? skippable : size, MSG_TRUNC)
                        : recv(link->fd, buffer, size, 0);
    return count < 0 && errno == EAGAIN ? IO_WANTS_READ : count;
}

ssize_t link_write(struct link *link, struct text bytes)
{
    if (flags.tls)
        return tls_write(&link->tls, bytes);
    ssize_t count = send(link->fd, bytes.data, bytes.length, 0);
    return count < 0 && errno == EAGAIN ? IO_WANTS_WRITE : count;
}

static void reset_on_close(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

static void close_parked(struct link *link)
{
    if (!link->has_parked)
        return;
    char goodbye[512]; /* TLS sends one before the end */
    ssize_t count = recv(link->parked_fd, goodbye, sizeof goodbye, 0);
    if (count > 0)
        count = recv(link->parked_fd, goodbye, sizeof goodbye, 0);
    if (count != 0)
        reset_on_close(link->parked_fd);
    close(link->parked_fd);
    link->has_parked = false;
}

/* The side that closes first holds its port for a minute, so one client that stands in for many
 * would run out. If the server is about to close, the socket is parked until the next one is done
 * with. A connection that the server does not close is reset. */
void link_close(struct link *link, bool server_closes)
{
    if (link->state == LINK_CLOSED)
        return;
    link->state = LINK_CLOSED;
    tls_close(&link->tls);
    if (flags.close && server_closes) {
        close_parked(link);
        watch(link, EPOLL_CTL_DEL, 0);
        link->parked_fd = link->fd;
        link->has_parked = true;
        return;
    }
    if (flags.close)
        reset_on_close(link->fd);
    close(link->fd);
}

void link_destroy(struct link *link)
{
    link_close(link, false);
    close_parked(link);
    tls_forget_session(&link->tls);
}
