/* paced: HTTP clients that hold a rate, pause, or arrive in a burst. See docs/paced.md. */
#include "base/clock.h"
#include "fail.h"
#include "flags.h"
#include "http2.h"
#include "show.h"
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct worker *workers;
static pthread_barrier_t barrier;
static int64_t start;

static void make_room_for_sockets(void)
{
    /* With --close, a client may hold its last socket as well as its present one. */
    int each = flags.close && !flags.burst ? 2 : 1;
    int needed = each * flags.connections + 2 * flags.threads + 16;
    struct rlimit limit;
    must(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
    if (limit.rlim_max < (rlim_t)needed)
        refuse("%d connections need %d open files, but the limit is %llu: "
               "use fewer, or raise it (ulimit -Hn)",
               flags.connections, needed, (unsigned long long)limit.rlim_max);
    limit.rlim_cur = limit.rlim_max;
    must(setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on open files");
    /* Grow the table now: once threads share it, each doubling stalls them for milliseconds. */
    int highest = fcntl(STDIN_FILENO, F_DUPFD, needed - 1);
    if (highest >= 0)
        close(highest);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker_prepare(worker, (int)(worker - workers));
    pthread_barrier_wait(&barrier);
    if (worker == workers)
        start = clock_ns(CLOCK_MONOTONIC);
    pthread_barrier_wait(&barrier);
    worker_run(worker, start);
    return NULL;
}

static int64_t duration_ns(const struct tally *total)
{
    if (!flags.burst)
        return flags.window_ns;
    return (total->last_reply ? total->last_reply : clock_ns(CLOCK_MONOTONIC)) - start;
}

int main(int argc, char **argv)
{
    flags_parse(argc, argv);
    if (flags.tls)
        tls_prepare();
    if (flags.h2)
        http2_prepare();
    make_room_for_sockets();
    requests_read();
    if (flags.tls && !flags.tls_name)
        flags.tls_name = requests_host_name();
    signal(SIGPIPE, SIG_IGN);

    int count = flags.threads;
    workers = must_have(calloc((size_t)count, sizeof *workers));
    pthread_t *threads = must_have(calloc((size_t)count, sizeof *threads));
    pthread_barrier_init(&barrier, NULL, (unsigned)count);
    for (int i = 0; i < count; i++) {
        errno = pthread_create(&threads[i], NULL, work, &workers[i]);
        must(-errno, "start a thread");
    }
    static struct tally total;
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        tally_merge(&total, &workers[i].tally);
    }
    free(threads);
    if (flags.show)
        show_print(&total);
    else
        tally_print(&total, duration_ns(&total));
    return 0;
}
