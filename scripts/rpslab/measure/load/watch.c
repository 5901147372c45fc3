/* Preloaded into wrk: checks every reply as wrk reads it, and finds the requests that get none.
 *
 * wrk's own response() hook builds a Lua table for each reply, which makes wrk the limit. This
 * looks at the bytes in place. wrk's script calls watch_begin and watch_end, through LuaJIT's FFI.
 *
 * TALLY_FD may name an open file of 4,096 bytes, whose 64-bit words then always add up to the
 * number of replies so far. A duet reads it between turns.
 */
#include <dlfcn.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    STATUSES = 1000,
    SET_TLS_NAME = 55,  /* OpenSSL's SSL_CTRL_SET_TLSEXT_HOSTNAME */
    LINE_KEPT = 64,     /* enough for the lines that say where a body ends */
    PATIENCE_MS = 2000, /* wrk's own timeout */
    LONGEST_WAIT_MS = 4000,
    TALLIES = 64,
    DELAYED_ACK_MS = 100, /* until then, a request may have arrived and not be acknowledged */
};

enum phase {
    STATUS_LINE,
    HEADERS,
    BODY,
    BODY_UNTIL_CLOSED,
    CHUNK_SIZE,
    CHUNK,
    TRAILERS
};

struct counts {
    long replies, other_status, other_body, body_bytes, resized, opened, dropped;
};

/* One for each descriptor, so that threads share nothing. */
struct connection {
    bool open, handshaking, half_sent, answered, chunked, has_text;
    enum phase phase;
    int awaited; /* replies */
    int status, last_other_status;
    long left, size, last_size; /* of a body, in bytes */
    size_t line_length, seam_length;
    char line[LINE_KEPT];
    char *seam; /* the end of the body so far, since the text may lie across two reads */
    void *ssl;
    struct counts counts;
};

/* One for each thread, each in a cache line of its own. */
struct tally {
    _Alignas(64) long replies;
};

static struct tally *tallies;
static struct connection *connections;
static int descriptors, pipeline;
static bool tls, expected[STATUSES];
static char *text, *tls_name;
static size_t text_length;

/* The function that this library's one of the same name hides. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *found;                                                                        \
        if (!found)                                                                                \
            found = dlsym(RTLD_NEXT, #name);                                                       \
        (__typeof__(&(name)))found;                                                                \
    })

/* Declared here, so that a client needs no OpenSSL headers. */
int SSL_get_fd(const void *ssl);
long SSL_ctrl(void *ssl, int command, long number, void *pointer);
int SSL_connect(void *ssl);
int SSL_read(void *ssl, void *bytes, int most);
int SSL_write(void *ssl, const void *bytes, int length);

static size_t fewer(size_t one, size_t other)
{
    return one < other ? one : other;
}

static struct connection *watched(int fd)
{
    return fd >= 0 && fd < descriptors && connections[fd].open ? &connections[fd] : NULL;
}

static void add_to_tally(void)
{
    static int threads;
    static __thread struct tally *own;
    if (!own)
        own = &tallies[__atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED) % TALLIES];
    __atomic_fetch_add(&own->replies, 1, __ATOMIC_RELAXED);
}

static void end_reply(struct connection *c)
{
    if (tallies)
        add_to_tally();
    if (c->status <= 0 || c->status >= STATUSES || !expected[c->status]) {
        c->counts.other_status++;
        c->last_other_status = c->status;
    } else if (!c->has_text) {
        c->counts.other_body++;
    }
    c->counts.resized += c->counts.replies && c->size != c->last_size;
    c->counts.replies++;
    c->counts.body_bytes += c->size;
    c->last_size = c->size;
    c->awaited -= c->awaited > 0;
    c->answered = true;
    c->phase = STATUS_LINE;
}

static void look_for_text(struct connection *c, const char *bytes, size_t length)
{
    c->has_text = memmem(bytes, length, text, text_length);
    if (c->has_text)
        return;
    size_t part = fewer(length, text_length), joined = c->seam_length + part;
    memcpy(c->seam + c->seam_length, bytes, part);
    c->has_text = memmem(c->seam, joined, text, text_length);
    c->seam_length = fewer(joined, text_length);
    const char *end = length > part ? bytes + length : c->seam + joined;
    memmove(c->seam, end - c->seam_length, c->seam_length);
}

static size_t take_body(struct connection *c, const char *bytes, size_t length)
{
    if (c->phase != BODY_UNTIL_CLOSED)
        length = fewer(length, (size_t)c->left);
    if (!c->has_text)
        look_for_text(c, bytes, length);
    c->size += (long)length;
    c->left -= (long)length;
    if (c->left == 0 && c->phase == BODY)
        end_reply(c);
    else if (c->left == 0 && c->phase == CHUNK)
        c->phase = CHUNK_SIZE;
    return length;
}

static void begin_reply(struct connection *c, const char *line)
{
    const char *space = strchr(line, ' ');
    c->status = space ? (int)strtol(space, NULL, 10) : 0;
    c->left = -1;
    c->size = 0;
    c->seam_length = 0;
    c->chunked = false;
    c->has_text = text_length == 0;
    c->phase = HEADERS;
}

static void end_headers(struct connection *c)
{
    bool bodiless = c->status < 200 || c->status == 204 || c->status == 304;
    if (c->chunked)
        c->phase = CHUNK_SIZE;
    else if (c->left > 0)
        c->phase = BODY;
    else if (c->left < 0 && !bodiless)
        c->phase = BODY_UNTIL_CLOSED;
    else
        end_reply(c);
}

static const char *value_of(const char *line, const char *name)
{
    bool same = (line[0] | ' ') == name[0] && strncasecmp(line, name, strlen(name)) == 0;
    return same ? line + strlen(name) : NULL;
}

static void end_line(struct connection *c, const char *line)
{
    const char *value = NULL;
    if (line[0] == '\r' || line[0] == '\0') {
        if (c->phase == HEADERS)
            end_headers(c);
        else if (c->phase == TRAILERS)
            end_reply(c);
    } else if (c->phase == STATUS_LINE) {
        begin_reply(c, line);
    } else if (c->phase == CHUNK_SIZE) {
        c->left = strtol(line, NULL, 16);
        c->phase = c->left > 0 ? CHUNK : TRAILERS;
    } else if ((value = value_of(line, "content-length:"))) {
        c->left = strtol(value, NULL, 10);
    } else if ((value = value_of(line, "transfer-encoding:"))) {
        c->chunked = strcasestr(value, "chunked");
    }
}

static size_t take_line(struct connection *c, const char *bytes, size_t length)
{
    const char *end = memchr(bytes, '\n', length);
    size_t found = end ? (size_t)(end - bytes) : length;
    size_t kept = fewer(found, LINE_KEPT - 1 - c->line_length);
    memcpy(c->line + c->line_length, bytes, kept);
    c->line_length += kept;
    if (!end)
        return length;
    c->line[c->line_length] = '\0';
    c->line_length = 0;
    end_line(c, c->line);
    return found + 1;
}

static void received(struct connection *c, const char *bytes, ssize_t length)
{
    if (length == 0 && c->phase == BODY_UNTIL_CLOSED)
        end_reply(c);
    for (ssize_t at = 0; at < length;) {
        bool in_body = c->phase == BODY || c->phase == BODY_UNTIL_CLOSED || c->phase == CHUNK;
        at += (ssize_t)(in_body ? take_body : take_line)(c, bytes + at, (size_t)(length - at));
    }
}

static void sent(struct connection *c, ssize_t length, size_t wanted)
{
    if (!c->half_sent)
        c->awaited = pipeline;
    c->half_sent = length != (ssize_t)wanted;
}

static struct tcp_info tcp_of(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

/* Whether the connection is in that state, and the server's kernel has all that was sent. */
static bool delivered(int fd, int state)
{
    struct tcp_info info = tcp_of(fd);
    return info.tcpi_state == state && info.tcpi_unacked == 0 && !connections[fd].half_sent;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved. */
int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    if (fd >= 0 && fd < descriptors) {
        struct connection *c = &connections[fd];
        *c = (struct connection){.open = true,
                                 .last_other_status = c->last_other_status,
                                 .last_size = c->last_size,
                                 .seam = c->seam,
                                 .counts = c->counts};
        c->counts.opened++;
    }
    return REAL(connect)(fd, address, size);
}

int close(int fd)
{
    struct connection *c = watched(fd);
    if (c) {
        /* A request that only crossed with the end of a used connection was never taken. */
        if (c->handshaking || c->awaited == pipeline)
            c->counts.dropped += !c->answered || tls || delivered(fd, TCP_CLOSE_WAIT);
        c->open = false;
    }
    return REAL(close)(fd);
}

ssize_t read(int fd, void *bytes, size_t most)
{
    ssize_t length = REAL(read)(fd, bytes, most);
    if (!tls && watched(fd))
        received(&connections[fd], bytes, length);
    return length;
}

ssize_t write(int fd, const void *bytes, size_t wanted)
{
    ssize_t length = REAL(write)(fd, bytes, wanted);
    if (!tls && watched(fd))
        sent(&connections[fd], length, wanted);
    return length;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* wrk would name the server by the address in its URL. An empty name sends none. */
void watch_tls_name(const char *name)
{
    if (!tls_name)
        tls_name = strdup(name);
}

int SSL_connect(void *ssl)
{
    if (tls_name)
        REAL(SSL_ctrl)(ssl, SET_TLS_NAME, 0, *tls_name ? tls_name : NULL);
    int result = REAL(SSL_connect)(ssl);
    struct connection *c = watched(REAL(SSL_get_fd)(ssl));
    if (c) {
        c->ssl = ssl;
        c->handshaking = result != 1;
    }
    return result;
}

int SSL_read(void *ssl, void *bytes, int most)
{
    int length = REAL(SSL_read)(ssl, bytes, most);
    struct connection *c = watched(REAL(SSL_get_fd)(ssl));
    if (c)
        received(c, bytes, length);
    return length;
}

int SSL_write(void *ssl, const void *bytes, int wanted)
{
    int length = REAL(SSL_write)(ssl, bytes, wanted);
    struct connection *c = watched(REAL(SSL_get_fd)(ssl));
    if (c)
        sent(c, length, (size_t)wanted);
    return length;
}

/* Each of wrk's threads runs the script again, so only the first call counts. */
void watch_begin(int most_descriptors, int depth, bool over_tls, const int *statuses,
                 const char *wanted, size_t wanted_length)
{
    if (connections)
        return;
    connections = calloc((size_t)most_descriptors, sizeof *connections);
    text = calloc(2 * (size_t)most_descriptors + 1, wanted_length + 1); /* and then the seams */
    if (!connections || !text)
        abort();
    text_length = wanted_length;
    memcpy(text, wanted, text_length);
    for (int fd = 0; fd < most_descriptors; fd++)
        connections[fd].seam = text + (2 * (size_t)fd + 1) * text_length;
    for (; *statuses; statuses++)
        expected[*statuses % STATUSES] = true;
    const char *tally_fd = getenv("TALLY_FD");
    if (tally_fd)
        tallies = mmap(NULL, TALLIES * sizeof *tallies, PROT_READ | PROT_WRITE, MAP_SHARED,
                       (int)strtol(tally_fd, NULL, 10), 0);
    if (tallies == MAP_FAILED)
        abort();
    pipeline = depth;
    tls = over_tls;
    descriptors = most_descriptors;
}

static long now_ms(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
}

static bool owed_an_answer(const struct connection *c)
{
    return c->open && (c->awaited || c->handshaking);
}

/* Read what has come. Returns whether that settles what the connection was owed. */
static bool catch_up(int fd)
{
    static char bytes[1 << 16];
    struct connection *c = &connections[fd];
    ssize_t length = 1;
    if (c->handshaking)
        c->handshaking = recv(fd, bytes, 1, MSG_PEEK) < 0;
    while (c->awaited && length > 0) {
        length =
            tls ? REAL(SSL_read)(c->ssl, bytes, sizeof bytes) : recv(fd, bytes, sizeof bytes, 0);
        received(c, bytes, length);
    }
    c->open = length != 0;
    return !owed_an_answer(c);
}

/* A server with one thread would wait for ever for the request of a connection that wrk opened and
 * never used. Returns how many of these were still connecting. */
static int abandon_unused(void)
{
    int connecting = 0;
    for (int fd = 0; fd < descriptors; fd++) {
        struct connection *c = &connections[fd];
        if (c->open && !c->answered && !owed_an_answer(c)) {
            connecting += tcp_of(fd).tcpi_state == TCP_SYN_SENT;
            shutdown(fd, SHUT_RDWR);
        }
    }
    return connecting;
}

/* With the load gone, even a slow or unfair server soon answers what it holds. Returns how many
 * connections it leaves unanswered. */
static int wait_for_last_replies(void)
{
    long began = now_ms(), last_answer = began;
    while (now_ms() - began < LONGEST_WAIT_MS) {
        int held = 0;
        bool early = now_ms() - began < DELAYED_ACK_MS;
        bool out_of_patience = now_ms() - last_answer > PATIENCE_MS;
        for (int fd = 0; fd < descriptors; fd++) {
            if (!owed_an_answer(&connections[fd]))
                continue;
            if (catch_up(fd))
                last_answer = now_ms();
            else
                held += early || delivered(fd, TCP_ESTABLISHED);
        }
        if (!held || (out_of_patience && now_ms() - last_answer > PATIENCE_MS))
            return held;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return 0; /* it is still answering */
}

/* The counts as JSON, once wrk's threads have ended. store/measurements.py says what they are. */
const char *watch_end(void)
{
    static char json[512];
    struct counts all = {0};
    int waiting = abandon_unused(), such_as = 0;
    int unanswered = wait_for_last_replies();
    for (int fd = 0; fd < descriptors; fd++) {
        const struct connection *c = &connections[fd];
        waiting += owed_an_answer(c);
        such_as = c->last_other_status ? c->last_other_status : such_as;
        all.replies += c->counts.replies;
        all.other_status += c->counts.other_status;
        all.other_body += c->counts.other_body;
        all.body_bytes += c->counts.body_bytes;
        all.resized += c->counts.resized;
        all.opened += c->counts.opened;
        all.dropped += c->counts.dropped;
    }
    (void)snprintf(json, sizeof json,
                   "{\"replies\":%ld,\"other_status\":%ld,\"such_as\":%d,\"text_checked\":%s,"
                   "\"other_body\":%ld,\"body_bytes\":%ld,\"resized\":%ld,\"opened\":%ld,"
                   "\"dropped\":%ld,\"unanswered\":%d,\"queued\":%d}",
                   all.replies, all.other_status, such_as, text_length ? "true" : "false",
                   all.other_body, all.body_bytes, all.resized, all.opened, all.dropped, unanswered,
                   waiting - unanswered);
    return json;
}
