#include "show.h"

#include <inttypes.h>
#include <stdio.h>

struct kept {
    size_t length;
    char bytes[64 << 10];
};

static struct kept location, encoding, body;
static int status;
static bool has_text;

static void keep(struct kept *kept, struct text more)
{
    size_t room = sizeof kept->bytes - kept->length;
    if (more.length > room)
        more.length = room;
    text_put(kept->bytes + kept->length, more);
    kept->length += more.length;
}

void show_field(struct text name, struct text value)
{
    if (text_matches(name, TEXT("location")))
        keep(&location, value);
    else if (text_matches(name, TEXT("content-encoding")))
        keep(&encoding, value);
}

void show_body(struct text piece)
{
    keep(&body, piece);
}

bool show_has_room(void)
{
    return body.length < sizeof body.bytes;
}

void show_reply(const struct reply *reply)
{
    status = reply->status;
    has_text = reply_has_text(reply);
}

/* Each byte becomes the character with its number, as in Latin-1. */
static void print_kept(const char *name, const struct kept *kept)
{
    printf(",\"%s\":\"", name);
    for (size_t i = 0; i < kept->length; i++) {
        unsigned char byte = (unsigned char)kept->bytes[i];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\')
            printf("\\u%04x", byte);
        else
            putchar(byte);
    }
    putchar('"');
}

void show_print(const struct tally *tally)
{
    const char *error = "";
    for (int i = 0; i < ANSWERED; i++)
        if (tally->outcomes[i] > 0)
            error = FAILURES[i];
    printf("rpslab: {\"error\":\"%s\",\"status\":%d,\"bytes\":%" PRIu64 ",\"has_text\":%s", error,
           status, tally->bytes, has_text ? "true" : "false");
    print_kept("location", &location);
    print_kept("encoding", &encoding);
    print_kept("body", &body);
    puts("}");
}
