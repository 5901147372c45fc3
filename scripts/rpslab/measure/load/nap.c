/* Preloaded into wrk or paced at full load on the local target: with no reply waiting, it naps.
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
static __thread int64_t round_began, last_round, nap_ns;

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

static void end_round(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    int64_t now = clock.tv_sec * 1000000000LL + clock.tv_nsec;
    /* Of two rounds, at most one holds a duet's pause. */
    nap_ns = shorter(shorter(now - round_began, last_round) / NAPS_A_ROUND, LONGEST_NS);
    last_round = now - round_began;
    round_began = now;
    replies = 0;
}

int epoll_wait(int epoll, struct epoll_event *events, int most, int timeout)
{
    int napping = timeout != 0 && nap_ns >= SHORTEST_NS;
    int ready = epoll_pwait(epoll, events, most, napping ? 0 : timeout, NULL);
    if (ready == 0 && napping)
        nanosleep(&(struct timespec){.tv_nsec = nap_ns}, NULL);
    for (int i = 0; i < ready; i++)
        replies += (events[i].events & EPOLLIN) != 0;
    if (replies >= connections)
        end_round();
    return ready;
}
