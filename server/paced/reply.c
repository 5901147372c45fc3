#include "reply.h"

#include "flags.h"
#include "show.h"

#include <ctype.h>
#include <stdlib.h>

void reply_restart(struct reply *reply, const struct request *request)
{
    inflater_free(reply->inflater);
    *reply = (struct reply){.request = request};
}

void reply_take_field(struct reply *reply, struct text name, struct text value)
{
    if (flags.show)
        show_field(name, value);
    if (text_matches(name, TEXT("content-encoding")))
        reply->compressed = text_matches(value, TEXT("gzip")) ||
                            text_matches(value, TEXT("x-gzip")) ||
                            text_matches(value, TEXT("deflate"));
}

static bool wants_content(const struct reply *reply)
{
    bool has_any_text = reply->request->expect.text.length > 0;
    return !reply_has_text(reply) || (flags.show && has_any_text && show_has_room());
}

static void take_plain(struct reply *reply, struct text bytes)
{
    if (flags.show)
        show_body(bytes);
    if (!reply_has_text(reply))
        reply->matched = needle_search(&reply->request->expect, reply->matched, bytes);
}

void reply_take_content(struct reply *reply, struct text bytes)
{
    if (bytes.length == 0 || !wants_content(reply))
        return;
    if (!reply->compressed) {
        take_plain(reply, bytes);
        return;
    }
    if (!reply->inflater)
        reply->inflater = inflater_make(bytes.data[0]);
    struct text piece;
    while (wants_content(reply) && (piece = inflater_next(reply->inflater, &bytes)).length > 0)
        take_plain(reply, piece);
}

static enum reply_stage read_status(struct reply *reply, struct text line)
{
    uint64_t status;
    if (line.length == 0) /* some servers end a body with a spare line break */
        return REPLY_STATUS;
    if (!text_strip_prefix(&line, TEXT("HTTP/1.")) || line.length < 5 || line.data[1] != ' ' ||
        !text_to_number((struct text){line.data + 2, 3}, &status) || status < 100 ||
        (line.length > 5 && line.data[5] != ' '))
        return REPLY_MALFORMED;
    reply->status = (int)status;
    reply->closes = line.data[0] == '0' || status == 101;
    reply->has_length = reply->chunked = false;
    return REPLY_FIELDS;
}

static enum reply_stage read_field(struct reply *reply, struct text line)
{
    const char *colon = memchr(line.data, ':', line.length);
    if (!colon) /* a folded line, or a very long name */
        return REPLY_FIELDS;
    struct text name = text_between(line.data, colon);
    struct text value = text_trim(text_between(colon + 1, line.data + line.length));
    reply_take_field(reply, name, value);
    if (text_matches(name, TEXT("content-length"))) {
        uint64_t length;
        if (!text_to_number(value, &length) || (reply->has_length && length != reply->left))
            return REPLY_MALFORMED;
        reply->has_length = true;
        reply->left = length;
    } else if (text_matches(name, TEXT("transfer-encoding"))) {
        reply->chunked = strcasestr(colon, "chunked") != NULL;
    } else if (text_matches(name, TEXT("connection"))) {
        if (strcasestr(colon, "close"))
            reply->closes = true;
        else if (strcasestr(colon, "keep-alive"))
            reply->closes = false;
    }
    return REPLY_FIELDS;
}

/* RFC 9112, 6.3. */
static enum reply_stage after_head(struct reply *reply)
{
    int status = reply->status;
    if (status < 200)
        return status == 101 ? REPLY_DONE : REPLY_STATUS;
    if (reply->request->head_only || status == 204 || status == 304)
        return REPLY_DONE;
    if (reply->chunked)
        return REPLY_CHUNK_SIZE;
    if (reply->has_length)
        return reply->left > 0 ? REPLY_BODY : REPLY_DONE;
    reply->closes = true;
    reply->left = UINT64_MAX;
    return REPLY_UNTIL_CLOSE;
}

static enum reply_stage read_chunk_size(struct reply *reply)
{
    char *end;
    reply->left = strtoull(reply->line, &end, 16);
    if (!isxdigit((unsigned char)reply->line[0]) || !strchr("; \t", *end))
        return REPLY_MALFORMED;
    return reply->left > 0 ? REPLY_CHUNK : REPLY_TRAILERS;
}

static enum reply_stage read_line(struct reply *reply, struct text line)
{
    switch (reply->stage) {
    case REPLY_STATUS:
        return read_status(reply, line);
    case REPLY_FIELDS:
        return line.length > 0 ? read_field(reply, line) : after_head(reply);
    case REPLY_CHUNK_SIZE:
        return read_chunk_size(reply);
    case REPLY_CHUNK_END:
        return line.length > 0 ? REPLY_MALFORMED : REPLY_CHUNK_SIZE;
    default:
        return line.length > 0 ? REPLY_TRAILERS : REPLY_DONE;
    }
}

/* The two feeders return the number of bytes that they used. */
static size_t feed_line(struct reply *reply, struct text bytes)
{
    const char *newline = memchr(bytes.data, '\n', bytes.length);
    size_t length = newline ? (size_t)(newline - bytes.data) : bytes.length;
    size_t room = sizeof reply->line - 1 - reply->line_length;
    size_t kept = length < room ? length : room;
    memcpy(reply->line + reply->line_length, bytes.data, kept);
    reply->line_length += kept;
    if (!newline)
        return length;
    struct text line = {reply->line, reply->line_length};
    if (line.length > 0 && line.data[line.length - 1] == '\r')
        line.length--;
    reply->line[line.length] = '\0';
    reply->line_length = 0;
    reply->stage = read_line(reply, line);
    return length + 1;
}

static size_t feed_content(struct reply *reply, struct text bytes)
{
    if (bytes.length > reply->left)
        bytes.length = reply->left;
    reply_take_content(reply, bytes);
    reply->left -= bytes.length;
    if (reply->left == 0)
        reply->stage = reply->stage == REPLY_CHUNK ? REPLY_CHUNK_END : REPLY_DONE;
    return bytes.length;
}

static bool in_content(const struct reply *reply)
{
    return reply->stage == REPLY_BODY || reply->stage == REPLY_CHUNK ||
           reply->stage == REPLY_UNTIL_CLOSE;
}

void reply_feed(struct reply *reply, struct text bytes)
{
    reply->begun = true;
    while (bytes.length > 0 && reply->stage < REPLY_DONE) {
        size_t used = in_content(reply) ? feed_content(reply, bytes) : feed_line(reply, bytes);
        bytes = (struct text){bytes.data + used, bytes.length - used};
    }
    if (bytes.length > 0) /* bytes that nobody asked for must not pass as the next reply */
        reply->closes = true;
}

uint64_t reply_skippable(const struct reply *reply)
{
    return in_content(reply) && !wants_content(reply) ? reply->left : 0;
}
