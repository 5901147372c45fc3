#include "inflater.h"

#include "fail.h"

#ifndef NO_ZLIB

#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

enum {
    GZIP_FIRST = 0x1f,
    GZIP_OR_ZLIB = 32 /* added to the window's bits */
};

struct inflater {
    z_stream stream;
};

struct inflater *inflater_make(char first)
{
    struct inflater *inflater = must_have(calloc(1, sizeof *inflater));
    /* Some servers send "deflate" without the zlib header that it should have. */
    bool has_header = first == GZIP_FIRST || (first & 0x0f) == Z_DEFLATED;
    if (inflateInit2(&inflater->stream, has_header ? MAX_WBITS + GZIP_OR_ZLIB : -MAX_WBITS) != Z_OK)
        must_have(NULL);
    return inflater;
}

struct text inflater_next(struct inflater *inflater, struct text *packed)
{
    static _Thread_local char piece[4096]; /* small, since the text is often near the start */
    z_stream *stream = &inflater->stream;
    stream->next_in = (const Bytef *)packed->data;
    stream->avail_in = (uInt)packed->length;
    stream->next_out = (Bytef *)piece;
    stream->avail_out = sizeof piece;
    inflate(stream, Z_NO_FLUSH);
    *packed = (struct text){(const char *)stream->next_in, stream->avail_in};
    return (struct text){piece, sizeof piece - stream->avail_out};
}

void inflater_free(struct inflater *inflater)
{
    if (inflater)
        inflateEnd(&inflater->stream);
    free(inflater);
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct inflater *inflater_make(char first)
{
    refuse("this build cannot look into a compressed reply: "
           "install zlib1g-dev (dnf: zlib-devel) and build it again");
}

/* clang-format off */
struct text inflater_next(struct inflater *inflater, struct text *packed) { return TEXT(""); }
void inflater_free(struct inflater *inflater) {}
/* clang-format on */

#endif
