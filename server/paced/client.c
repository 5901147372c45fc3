#include "client.h"

#include "base/clock.h"
#include "flags.h"
#include "http2.h"
#include "show.h"

#include <sys/epoll.h>

static _Thread_local char buffer[256 << 10];

static bool all_sent(const struct client *client)
{
    return client->sent == client->reply.request->total_bytes;
}

void client_count(struct client *client, enum outcome outcome)
{
    struct tally *tally = client->link.tally;
    int64_t now = clock_ns(CLOCK_MONOTONIC);
    if (client->counted)
        tally_count(tally, outcome, now - client->began);
    if (outcome == ANSWERED) {
        tally->all_requests++;
        tally->last_reply = now;
    }
    client->busy = --client->awaited > 0;
    client->free_at = now + flags.pause_ns;
}

enum outcome client_judge(const struct reply *reply)
{
    if (flags.show)
        show_reply(reply);
    if (!flags.expected[reply->status])
        return FAILED_STATUS;
    return reply_has_text(reply) ? ANSWERED : FAILED_BODY;
}

static void judge_reply(struct client *client)
{
    const struct reply *reply = &client->reply;
    client_count(client, client_judge(reply));
    if (flags.close || reply->closes || !all_sent(client))
        link_close(&client->link, reply->closes && all_sent(client));
}

static void connect_for_request(struct client *client)
{
    link_open(&client->link);
    if (client->link.state == LINK_CLOSED)
        client_count(client, FAILED_CONNECT);
}

/* A server may close an idle connection just as a request sets out. Like a browser, try once more
 * on a new one, with the clock still running. */
static void handle_break(struct client *client)
{
    link_close(&client->link, false);
    if (client->may_retry && !client->reply.begun) {
        client->may_retry = false;
        client->sent = 0;
        connect_for_request(client);
    } else {
        client_count(client, all_sent(client) ? FAILED_READ : FAILED_WRITE);
    }
}

static void read_reply(struct client *client)
{
    struct reply *reply = &client->reply;
    for (int i = 0; i < CALLS_IN_A_TURN && reply->stage < REPLY_DONE; i++) {
        ssize_t count = link_read(&client->link, buffer, sizeof buffer, reply_skippable(reply));
        if (count == IO_WANTS_READ || count == IO_WANTS_WRITE)
            return;
        if (count > 0) {
            if (client->counted)
                client->link.tally->bytes += (uint64_t)count;
            reply_feed(reply, (struct text){buffer, (size_t)count});
        } else {
            bool whole = count == 0 && reply->stage == REPLY_UNTIL_CLOSE;
            reply->stage = whole ? REPLY_DONE : REPLY_MALFORMED;
        }
    }
    if (reply->stage == REPLY_DONE)
        judge_reply(client);
    else if (reply->stage == REPLY_MALFORMED) {
        reply->stage = REPLY_STATUS; /* in case it is sent again */
        handle_break(client);
    }
}

static void write_request(struct client *client)
{
    ssize_t count = 1;
    for (int i = 0; i < CALLS_IN_A_TURN && count > 0 && !all_sent(client); i++) {
        count = link_write(&client->link, request_rest(client->reply.request, client->sent));
        if (count > 0)
            client->sent += (uint64_t)count;
    }
    if (count != 0 && count != IO_FAILED) {
        link_watch_writes(&client->link, !all_sent(client) && count != IO_WANTS_READ);
        return;
    }
    read_reply(client); /* a server that refuses an upload may have said why */
    if (client->busy && client->link.state == LINK_OPEN)
        handle_break(client);
}

void client_send(struct client *client, uint64_t turn, int64_t began, bool counted)
{
    client->awaited = flags.streams;
    client->busy = true;
    client->counted = counted;
    client->began = began;
    client->sent = 0;
    client->may_retry = client->link.state == LINK_OPEN;
    if (flags.h2) {
        http2_send(client, turn);
        return;
    }
    reply_restart(&client->reply, requests_pick(turn));
    if (client->link.state == LINK_OPEN)
        write_request(client);
    else if (client->link.state == LINK_CLOSED)
        connect_for_request(client);
}

void client_handle(struct client *client, uint32_t events)
{
    if (flags.h2) {
        http2_handle(client, events);
        return;
    }
    struct link *link = &client->link;
    if (link_is_opening(link)) {
        link_continue_opening(link, events);
        if (client->busy && link->state == LINK_CLOSED)
            client_count(client, FAILED_CONNECT);
    } else if (!client->busy) {
        /* Only TLS's own messages may come between requests. All else ends the connection. */
        if (link_read(link, buffer, sizeof buffer, 0) != IO_WANTS_READ)
            link_close(link, false);
    } else if (events != EPOLLOUT) {
        read_reply(client);
    }
    if (client->busy && link->state == LINK_OPEN && !all_sent(client))
        write_request(client);
}

/* One from the warm-up counts too: it has silenced its client for the whole run. */
void client_destroy(struct client *client, int64_t now)
{
    for (int i = 0; i < client->awaited; i++)
        tally_count(client->link.tally, FAILED_TIMEOUT, now - client->began);
    http2_destroy(client);
    reply_restart(&client->reply, NULL);
    link_destroy(&client->link);
}
