/* Preloaded into wrk or paced at full load on the local target: it looks for replies at a steady
 * pace, and naps in between.
 *
 * Over veth, the server's own send() wakes a blocked wrk. That costs the server microseconds that
 * no remote client would, and costs a slower server more often, which exaggerates every effect.
 * A nap ends by a timer on wrk's own CPU. It is short enough that the server never runs dry.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    NAPS_A_ROUND = 8, /* a round is one reply on every connection */
    SHORTEST_NS = 20000,
    LONGEST_NS = 1000000,
};

static long connections; /* of each thread */
static __thread long replies;
static __thread int64_t round_began, last_round, nap_ns, last_look;

__attribute__((constructor)) static void start(void)
{
    const char *given = getenv("NAP_CONNECTIONS");
    connections = given ? strtol(given, NULL, 10) : 1;
    prctl(PR_SET_TIMERSLACK, 1UL); /* the default would add 50 microseconds to every nap */
}

static int64_t shorter(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static int64_t now_ns(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return clock.tv_sec * 1000000000LL + clock.tv_nsec;
}

static void end_round(void)
{
    int64_t now = now_ns();
    /* Of two rounds, at most one holds a duet's pause. */
    nap_ns = shorter(shorter(now - round_began, last_round) / NAPS_A_ROUND, LONGEST_NS);
    last_round = now - round_began;
    round_began = now;
    replies = 0;
}

int epoll_wait(int epoll, struct epoll_event *events, int most, int timeout)
{
    if (timeout == 0)
        return epoll_pwait(epoll, events, most, 0, NULL);
    int napping = nap_ns >= SHORTEST_NS;
    int64_t early = last_look + nap_ns - now_ns();
    if (napping && early > 0)
        nanosleep(&(struct timespec){.tv_nsec = early}, NULL);
    last_look = now_ns();
    int ready = epoll_pwait(epoll, events, most, napping ? 0 : timeout, NULL);
    for (int i = 0; i < ready; i++)
        replies += (events[i].events & EPOLLIN) != 0;
    if (replies >= connections)
        end_round();
    return ready;
}
