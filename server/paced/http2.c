#include "http2.h"

#include "fail.h"
#include "flags.h"

/* NOLINTBEGIN(misc-unused-parameters): the library decides what its callbacks take */
#pragma GCC diagnostic ignored "-Wunused-parameter"

#ifndef NO_HTTP2

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum {
    WINDOW = 1 << 30, /* so that TCP's window is the limit on any path, and never HTTP/2's */
    GATHERED = 64 << 10,
    MAX_FIELDS = 1024
};

enum stream_state {
    STREAM_ENDED,
    STREAM_WAITING,
    STREAM_QUEUED, /* in the library, which keeps to the server's limit on streams */
    STREAM_SENT
};

struct stream {
    enum stream_state state;
    struct reply reply;
    uint64_t sent; /* of the request as it was given, so with its head */
};

struct http2 {
    nghttp2_session *session;
    bool going_away;
    int waiting, in_flight;
    int refusals; /* since the last reply */
    char *unsent; /* what the socket had no room for */
    size_t unsent_length;
    struct stream streams[];
};

static nghttp2_session_callbacks *callbacks;
static nghttp2_option *options;

static void wait_again(struct http2 *http2, struct stream *stream)
{
    reply_restart(&stream->reply, stream->reply.request);
    stream->state = STREAM_WAITING;
    http2->waiting++;
}

static void end_stream(struct client *client, struct stream *stream, enum outcome outcome)
{
    stream->state = STREAM_ENDED;
    client_count(client, outcome);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t bits,
                     void *owner)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    struct text key = {(const char *)name, name_length}, text = {(const char *)value, value_length};
    uint64_t status;
    if (!stream)
        return 0;
    stream->reply.begun = true;
    if (!text_equals(key, TEXT(":status")))
        reply_take_field(&stream->reply, key, text);
    else if (text_to_number(text, &status) && status < STATUS_LIMIT)
        stream->reply.status = (int)status;
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t bits, int32_t id, const uint8_t *data,
                   size_t length, void *owner)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream)
        reply_take_content(&stream->reply, (struct text){(const char *)data, length});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct client *client = owner;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    bool of_reply = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (frame->hd.type == NGHTTP2_GOAWAY)
        client->http2->going_away = true;
    else if (stream && of_reply && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        stream->reply.stage = REPLY_DONE;
    return 0;
}

static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct stream *stream = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (stream)
        stream->state = STREAM_SENT;
    return 0;
}

/* A refused stream was never begun, as when a server retires a connection, so it is sent again. */
static void settle(struct client *client, struct stream *stream, bool refused)
{
    struct http2 *http2 = client->http2;
    if (stream->reply.stage == REPLY_DONE) {
        http2->refusals = 0;
        end_stream(client, stream, client_judge(&stream->reply));
    } else if (refused && http2->refusals++ < 2 * flags.streams) {
        wait_again(http2, stream);
    } else {
        end_stream(client, stream, FAILED_READ);
    }
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *owner)
{
    struct client *client = owner;
    struct stream *stream = nghttp2_session_get_stream_user_data(session, id);
    if (stream) {
        client->http2->in_flight--;
        settle(client, stream, error == NGHTTP2_REFUSED_STREAM);
    }
    return 0;
}

void http2_prepare(void)
{
    /* Send one request until the server has said how many it takes at once. */
    nghttp2_option_new(&options);
    nghttp2_option_set_peer_max_concurrent_streams(must_have(options), 1);
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(must_have(callbacks), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
}

static ssize_t give_body(nghttp2_session *session, int32_t id, uint8_t *to, size_t room,
                         uint32_t *bits, nghttp2_data_source *source, void *owner)
{
    struct stream *stream = source->ptr;
    struct text rest = request_rest(stream->reply.request, stream->sent);
    if (rest.length > room)
        rest.length = room;
    text_put((char *)to, rest);
    stream->sent += rest.length;
    if (stream->sent == stream->reply.request->total_bytes)
        *bits |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)rest.length;
}

static nghttp2_nv field(struct text name, struct text value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.length, value.length, 0};
}

/* RFC 9113, 8.2.2 and 8.3.1. */
static bool is_only_for_http1(struct text name)
{
    return text_matches(name, TEXT("host")) || text_matches(name, TEXT("connection")) ||
           text_matches(name, TEXT("keep-alive")) || text_matches(name, TEXT("upgrade")) ||
           text_matches(name, TEXT("proxy-connection")) ||
           text_matches(name, TEXT("transfer-encoding"));
}

static bool submit(struct http2 *http2, struct stream *stream)
{
    const struct request *request = stream->reply.request;
    nghttp2_nv fields[MAX_FIELDS];
    size_t count = 0;
    fields[count++] = field(TEXT(":method"), request->method);
    fields[count++] = field(TEXT(":scheme"), flags.tls ? TEXT("https") : TEXT("http"));
    fields[count++] = field(TEXT(":authority"), request->host);
    fields[count++] = field(TEXT(":path"), request->path);
    struct text rest = request->fields, name, value;
    while (request_next_field(&rest, &name, &value)) {
        if (count == MAX_FIELDS)
            refuse("a request has over %d headers: give fewer", MAX_FIELDS - 4);
        if (!is_only_for_http1(name))
            fields[count++] = field(name, value);
    }
    stream->sent = (uint64_t)(rest.data - request->raw.data);
    nghttp2_data_provider body = {{.ptr = stream}, give_body};
    bool has_body = stream->sent < request->total_bytes;
    return nghttp2_submit_request(http2->session, NULL, fields, count, has_body ? &body : NULL,
                                  stream) > 0;
}

static void submit_waiting(struct http2 *http2)
{
    for (struct stream *stream = http2->streams; http2->waiting && !http2->going_away; stream++) {
        if (stream->state != STREAM_WAITING)
            continue;
        if (submit(http2, stream)) {
            stream->state = STREAM_QUEUED;
            http2->waiting--;
            http2->in_flight++;
        } else {
            http2->going_away = true; /* its stream numbers are used up */
        }
    }
}

static void begin_session(struct client *client)
{
    nghttp2_session **session = &client->http2->session;
    nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW}};
    if (nghttp2_session_client_new2(session, callbacks, client, options) ||
        nghttp2_submit_settings(*session, 0, settings, sizeof settings / sizeof *settings) ||
        nghttp2_session_set_local_window_size(*session, 0, 0, WINDOW))
        must_have(NULL);
}

static void keep_unsent(struct http2 *http2, struct text bytes)
{
    char *copy = bytes.length ? must_have(malloc(bytes.length)) : NULL;
    if (copy)
        text_put(copy, bytes);
    free(http2->unsent);
    http2->unsent = copy;
    http2->unsent_length = bytes.length;
}

/* The library gives one frame at a time. Gathered, they take one system call and fewer packets. */
static struct text gather_frames(struct http2 *http2)
{
    static _Thread_local char gathered[2 * GATHERED]; /* it makes no frame much over 16 KiB */
    char *gathered_end = gathered;
    while (gathered_end < gathered + GATHERED) {
        const uint8_t *frame;
        ssize_t length = nghttp2_session_mem_send(http2->session, &frame);
        if (length <= 0)
            break;
        gathered_end = text_put(gathered_end, (struct text){(const char *)frame, (size_t)length});
    }
    return text_between(gathered, gathered_end);
}

/* These two return false if the connection has ended. */
static bool write_frames(struct client *client)
{
    struct http2 *http2 = client->http2;
    for (int i = 0; i < CALLS_IN_A_TURN; i++) {
        struct text bytes = {http2->unsent, http2->unsent_length};
        if (bytes.length == 0)
            bytes = gather_frames(http2);
        if (bytes.length == 0)
            break;
        ssize_t count = 1;
        while (bytes.length > 0 && (count = link_write(&client->link, bytes)) > 0)
            bytes = text_between(bytes.data + count, bytes.data + bytes.length);
        keep_unsent(http2, bytes);
        if (count == 0 || count == IO_FAILED)
            return false;
        if (count < 0)
            break;
    }
    link_watch_writes(&client->link, http2->unsent || nghttp2_session_want_write(http2->session));
    return http2->unsent || nghttp2_session_want_read(http2->session) ||
           nghttp2_session_want_write(http2->session);
}

static bool read_frames(struct client *client)
{
    static _Thread_local char buffer[256 << 10];
    struct http2 *http2 = client->http2;
    for (int i = 0; i < CALLS_IN_A_TURN; i++) {
        ssize_t count = link_read(&client->link, buffer, sizeof buffer, 0);
        if (count <= 0)
            return count == IO_WANTS_READ || count == IO_WANTS_WRITE;
        if (client->busy && client->counted)
            client->link.tally->bytes += (uint64_t)count;
        if (nghttp2_session_mem_recv(http2->session, (uint8_t *)buffer, (size_t)count) < 0)
            return false;
        if (http2->in_flight == 0)
            break;
    }
    return true;
}

static void end_session(struct client *client, bool server_closes)
{
    struct http2 *http2 = client->http2;
    link_close(&client->link, server_closes);
    nghttp2_session_del(http2->session);
    http2->session = NULL;
    http2->going_away = false;
    http2->in_flight = 0;
    keep_unsent(http2, TEXT(""));
}

static void fail_waiting(struct client *client)
{
    for (int i = 0; i < flags.streams; i++)
        if (client->http2->streams[i].state == STREAM_WAITING)
            end_stream(client, &client->http2->streams[i], FAILED_CONNECT);
    client->http2->waiting = 0;
}

static void connect_for_waiting(struct client *client)
{
    client->may_retry = false;
    link_open(&client->link);
    if (client->link.state == LINK_CLOSED)
        fail_waiting(client);
}

/* As in HTTP/1.1, a request that set out on an idle connection is tried once more. */
static void handle_end(struct client *client)
{
    struct http2 *http2 = client->http2;
    end_session(client, false);
    for (struct stream *stream = http2->streams; stream < http2->streams + flags.streams;
         stream++) {
        if (stream->state == STREAM_QUEUED)
            settle(client, stream, true);
        else if (stream->state == STREAM_SENT)
            settle(client, stream, client->may_retry && !stream->reply.begun);
    }
    if (http2->waiting)
        connect_for_waiting(client);
}

static void advance(struct client *client, bool readable)
{
    struct http2 *http2 = client->http2;
    if (!http2->session)
        begin_session(client);
    if (readable && !read_frames(client)) {
        handle_end(client);
        return;
    }
    submit_waiting(http2);
    bool alive = write_frames(client);
    if (alive && flags.close && !client->busy) {
        nghttp2_session_terminate_session(http2->session, NGHTTP2_NO_ERROR);
        write_frames(client);
        end_session(client, true);
    } else if (!alive || (http2->going_away && http2->in_flight == 0)) {
        handle_end(client);
    }
}

static struct http2 *state_of(struct client *client)
{
    size_t size = sizeof(struct http2) + (size_t)flags.streams * sizeof(struct stream);
    if (!client->http2)
        client->http2 = must_have(calloc(1, size));
    return client->http2;
}

void http2_send(struct client *client, uint64_t turn)
{
    struct http2 *http2 = state_of(client);
    http2->refusals = 0;
    for (int i = 0; i < flags.streams; i++) {
        http2->streams[i].reply.request =
            requests_pick(turn * (uint64_t)flags.streams + (uint64_t)i);
        wait_again(http2, &http2->streams[i]);
    }
    if (client->link.state == LINK_OPEN)
        advance(client, false);
    else if (client->link.state == LINK_CLOSED)
        connect_for_waiting(client);
}

void http2_handle(struct client *client, uint32_t events)
{
    bool opening = link_is_opening(&client->link);
    state_of(client);
    if (opening)
        link_continue_opening(&client->link, events);
    if (client->link.state == LINK_OPEN)
        advance(client, !opening && events != EPOLLOUT);
    else if (client->link.state == LINK_CLOSED)
        fail_waiting(client);
}

void http2_destroy(struct client *client)
{
    if (!client->http2)
        return;
    end_session(client, false);
    for (int i = 0; i < flags.streams; i++)
        reply_restart(&client->http2->streams[i].reply, NULL);
    free(client->http2);
}

#else

void http2_prepare(void)
{
    refuse("this build has no HTTP/2: "
           "install libnghttp2-dev (dnf: libnghttp2-devel) and build it again");
}

/* clang-format off */
void http2_send(struct client *client, uint64_t turn) {}
void http2_handle(struct client *client, uint32_t events) {}
void http2_destroy(struct client *client) {}
/* clang-format on */

#endif
/* NOLINTEND(misc-unused-parameters) */
