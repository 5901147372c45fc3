#include "worker.h"

#include "base/clock.h"
#include "fail.h"
#include "flags.h"

#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    BATCH = 64,            /* sends, or events, before the other has a turn */
    OPENING_AT_ONCE = 128, /* over all threads, to spare a short accept queue */
    TICK_NS = 25 * NS_PER_US
};
static const int64_t NEVER = INT64_MAX;

static int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void release(struct worker *worker, const struct client *client)
{
    int waiting = worker->count - worker->busy--;
    worker->queue[(worker->queue_head + waiting) % worker->count] = (int)(client - worker->clients);
}

static void send_next(struct worker *worker, int64_t began, bool counted)
{
    struct client *client = &worker->clients[worker->queue[worker->queue_head]];
    worker->queue_head = (worker->queue_head + 1) % worker->count;
    worker->busy++;
    /* Each thread goes through the whole cycle, from a place of its own. */
    uint64_t place = worker->turn / (uint64_t)flags.threads + (uint64_t)worker->index;
    worker->turn += (uint64_t)flags.threads;
    client_send(client, place, began, counted);
    if (!client->busy)
        release(worker, client);
}

/* Handles one batch of events, waiting for it until `wake` at most. The timer is never set for
 * less than a tick ahead, so at a high rate one wake-up serves several requests. */
static void handle_events(struct worker *worker, int64_t wake)
{
    int64_t now = now_ns();
    if (wake > now && (worker->timer_at <= now || worker->timer_at - TICK_NS > wake)) {
        worker->timer_at = later(wake, now + TICK_NS);
        struct itimerspec when = {.it_value = timespec_from_ns(worker->timer_at)};
        must(timerfd_settime(worker->timer, TFD_TIMER_ABSTIME, &when, NULL), "set a timer");
    }
    struct epoll_event events[BATCH];
    int count = epoll_wait(worker->epoll, events, BATCH, wake > now ? -1 : 0);
    for (int i = 0; i < count; i++) {
        struct client *client = events[i].data.ptr;
        if (!client)
            continue;
        bool was_busy = client->busy, was_opening = link_is_opening(&client->link);
        client_handle(client, events[i].events);
        if (was_busy && !client->busy)
            release(worker, client);
        if (!was_busy && was_opening && !link_is_opening(&client->link))
            worker->opening--;
    }
}

/* A connection that fails here, or is too slow, is left to its first request. */
static void open_connections(struct worker *worker)
{
    int64_t deadline = now_ns() + flags.timeout_ns;
    int next = 0;
    while ((next < worker->count || worker->opening > 0) && now_ns() < deadline) {
        if (next < worker->count && worker->opening * flags.threads < OPENING_AT_ONCE) {
            struct link *link = &worker->clients[next++].link;
            link_open(link);
            if (link_is_opening(link))
                worker->opening++;
        } else {
            handle_events(worker, deadline);
        }
    }
}

void worker_prepare(struct worker *worker, int index)
{
    worker->index = index;
    worker->turn = (uint64_t)index;
    worker->count = (flags.connections - index + flags.threads - 1) / flags.threads;
    worker->clients = must_have(calloc((size_t)worker->count, sizeof *worker->clients));
    worker->queue = must_have(calloc((size_t)worker->count, sizeof *worker->queue));
    worker->epoll = must(epoll_create1(0), "make an epoll set");
    worker->timer = must(timerfd_create(CLOCK_MONOTONIC, 0), "make a timer");
    struct epoll_event event = {EPOLLIN | EPOLLET, {.ptr = NULL}};
    must(epoll_ctl(worker->epoll, EPOLL_CTL_ADD, worker->timer, &event), "watch a timer");
    for (int i = 0; i < worker->count; i++) {
        struct client *client = &worker->clients[i];
        client->link =
            (struct link){.epoll = worker->epoll, .owner = client, .tally = &worker->tally};
        worker->queue[i] = i;
    }
    if (!flags.close)
        open_connections(worker);
}

/* When the next request is due at a fixed rate. The queue is just the turns that are overdue. */
static int64_t due_at(const struct worker *worker)
{
    return worker->start + llround((double)worker->turn * NS_PER_S / flags.rate);
}

static int64_t window_start(const struct worker *worker)
{
    return worker->start + flags.warmup_ns;
}

static int64_t window_end(const struct worker *worker)
{
    return window_start(worker) + flags.window_ns;
}

/* When the next request can be sent, which may be in the past. */
static int64_t next_send_at(const struct worker *worker, int64_t now)
{
    if (worker->busy == worker->count)
        return NEVER;
    int64_t free_at = worker->clients[worker->queue[worker->queue_head]].free_at;
    int64_t due = flags.rate > 0 ? due_at(worker) : later(free_at, now);
    if (due >= window_end(worker))
        return NEVER;
    return later(due, free_at);
}

static void send_what_is_due(struct worker *worker)
{
    for (int i = 0; i < BATCH; i++) {
        int64_t now = now_ns(), ready = next_send_at(worker, now);
        if (ready > now)
            return;
        int64_t began = flags.rate > 0 ? due_at(worker) : now;
        bool counted = began >= window_start(worker);
        if (counted && flags.rate > 0)
            histogram_add(&worker->tally.lateness, now - ready);
        send_next(worker, began, counted);
    }
}

static void run_window(struct worker *worker)
{
    for (int i = 0; i < worker->count; i++) {
        int64_t place = (int64_t)i * flags.threads + worker->index;
        worker->clients[i].free_at = worker->start + flags.pause_ns * place / flags.connections;
    }
    int64_t end = window_end(worker), deadline = end + flags.timeout_ns;
    for (;;) {
        send_what_is_due(worker);
        int64_t now = now_ns(), next = next_send_at(worker, now);
        if (now >= deadline || (now >= end && worker->busy == 0 && next == NEVER))
            return;
        int64_t limit = now < end ? end : deadline;
        handle_events(worker, next < limit ? next : limit);
    }
}

static void run_burst(struct worker *worker)
{
    for (int i = 0; i < worker->count; i++)
        send_next(worker, now_ns(), true);
    int64_t deadline = now_ns() + flags.timeout_ns;
    while (worker->busy > 0 && now_ns() < deadline)
        handle_events(worker, deadline);
}

static void give_up_on_queue(struct worker *worker, int64_t now)
{
    for (int64_t due; (due = due_at(worker)) < window_end(worker);) {
        if (due >= window_start(worker))
            tally_count(&worker->tally, FAILED_TIMEOUT, now - due);
        worker->turn += (uint64_t)flags.threads;
    }
}

void worker_run(struct worker *worker, int64_t start)
{
    worker->start = start;
    if (flags.burst)
        run_burst(worker);
    else
        run_window(worker);
    int64_t now = now_ns();
    if (flags.rate > 0)
        give_up_on_queue(worker, now);
    for (int i = 0; i < worker->count; i++)
        client_destroy(&worker->clients[i], now);
    close(worker->timer);
    close(worker->epoll);
    free(worker->queue);
    free(worker->clients);
}
