/* Follows one reply as it arrives, in a fixed amount of memory. */
#pragma once

#include "inflater.h"
#include "requests.h"

enum reply_stage {
    REPLY_STATUS,
    REPLY_FIELDS,
    REPLY_BODY,
    REPLY_UNTIL_CLOSE,
    REPLY_CHUNK_SIZE,
    REPLY_CHUNK,
    REPLY_CHUNK_END,
    REPLY_TRAILERS,
    REPLY_DONE,
    REPLY_MALFORMED
};

/* Starts as all zeroes. */
struct reply {
    const struct request *request;
    enum reply_stage stage;
    int status;
    bool begun, has_length, chunked, compressed;
    struct inflater *inflater;
    bool closes;    /* the connection cannot be used again */
    uint64_t left;  /* of the body or the chunk */
    size_t matched; /* of the expected text */
    size_t line_length;
    char line[128]; /* the start of a line is enough for the fields that matter */
};

/* Frees what it holds, and makes it ready for the reply to this request. */
void reply_restart(struct reply *reply, const struct request *request);

/* HTTP/1.1 gives its bytes as they come. HTTP/2 gives its headers and its body apart. */
void reply_feed(struct reply *reply, struct text bytes);
void reply_take_field(struct reply *reply, struct text name, struct text value);
void reply_take_content(struct reply *reply, struct text bytes);

/* How many of the next bytes reply_feed will count without looking at them. */
uint64_t reply_skippable(const struct reply *reply);

static inline bool reply_has_text(const struct reply *reply)
{
    return reply->matched == reply->request->expect.text.length;
}
