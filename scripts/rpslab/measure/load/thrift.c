/* Preloaded into wrk: spares it two of the four system calls that it makes for each request.
 *
 * After a reply, wrk asks epoll when it may write, writes, and then cancels the question. A socket
 * whose last request has been answered nearly always has room, so this says yes without asking.
 * If the write does fall short, wrk does not cancel, and the kernel is asked after all.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    DESCRIPTORS = 1 << 16, /* higher ones go to the kernel */
    MOST_WAITING = 1024,
};

enum state {
    ASKED_KERNEL, /* as a new socket must, since it may write only once it has connected */
    READING,
    WANTS_TO_WRITE,
    TOLD_TO_WRITE
};

/* A descriptor belongs to one thread at a time. */
static unsigned char states[DESCRIPTORS];
static __thread int waiting[MOST_WAITING];
static __thread int waiting_count;

static __typeof__(&epoll_ctl) real_ctl;
static __typeof__(&epoll_wait) real_wait;

__attribute__((constructor)) static void start(void)
{
    real_ctl = (__typeof__(real_ctl))dlsym(RTLD_NEXT, "epoll_ctl");
    real_wait = (__typeof__(real_wait))dlsym(RTLD_NEXT, "epoll_wait");
    /* Once there are threads, the kernel makes them wait for tens of milliseconds each time that it
     * doubles the table of descriptors. That would count as part of the trial, so grow it now. */
    for (int fd = DESCRIPTORS / 4; fd > 0 && close(fcntl(STDERR_FILENO, F_DUPFD, fd - 1));)
        fd /= 2;
}

/* Whichever thread gets the descriptor next must not find it in this one's list. */
static void forget(int fd)
{
    for (int i = 0; i < waiting_count; i++)
        waiting[i] = waiting[i] == fd ? -1 : waiting[i];
}

static void drop_those_that_were_told(int epoll)
{
    int kept = 0;
    for (int i = 0; i < waiting_count; i++) {
        int fd = waiting[i];
        if (fd >= 0 && states[fd] == WANTS_TO_WRITE) {
            waiting[kept++] = fd;
        } else if (fd >= 0 && states[fd] == TOLD_TO_WRITE) { /* and the write fell short */
            struct epoll_event both = {.events = EPOLLIN | EPOLLOUT, .data.fd = fd};
            states[fd] = ASKED_KERNEL;
            real_ctl(epoll, EPOLL_CTL_MOD, fd, &both);
        }
    }
    waiting_count = kept;
}

static bool tell(int fd)
{
    if (fd >= DESCRIPTORS || states[fd] != WANTS_TO_WRITE)
        return false;
    states[fd] = TOLD_TO_WRITE;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int epoll_ctl(int epoll, int operation, int fd, struct epoll_event *event)
{
    if (fd < 0 || fd >= DESCRIPTORS)
        return real_ctl(epoll, operation, fd, event);
    bool reads = operation == EPOLL_CTL_MOD && event->events == EPOLLIN;
    bool writes_too = operation == EPOLL_CTL_MOD && event->events == (EPOLLIN | EPOLLOUT);
    if (writes_too && states[fd] == READING && waiting_count < MOST_WAITING) {
        waiting[waiting_count++] = fd;
        states[fd] = WANTS_TO_WRITE;
        return 0;
    }
    bool spared = reads && states[fd] == TOLD_TO_WRITE;
    states[fd] = reads ? READING : ASKED_KERNEL;
    if (spared)
        return 0;
    forget(fd);
    return real_ctl(epoll, operation, fd, event);
}

int epoll_wait(int epoll, struct epoll_event *events, int most, int timeout)
{
    drop_those_that_were_told(epoll);
    int found = real_wait(epoll, events, most, waiting_count ? 0 : timeout), ready = 0;
    if (found < 0 || !waiting_count)
        return found;
    /* One event for each socket, so that wrk learns of a closed one before it writes there. Other
     * sockets can wait for the next call, so that these requests leave in one burst. */
    for (int i = 0; i < found; i++)
        if (tell(events[i].data.fd))
            events[ready++] = (struct epoll_event){events[i].events | EPOLLOUT, events[i].data};
    for (int i = 0; i < waiting_count && ready < most; i++)
        if (tell(waiting[i]))
            events[ready++] = (struct epoll_event){.events = EPOLLOUT, .data.fd = waiting[i]};
    return ready;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
