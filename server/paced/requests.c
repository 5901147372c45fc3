#include "requests.h"

#include "fail.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_INPUT = 64 << 20,
    MAX_REQUESTS = 100000,
    MAX_EXACT_CYCLE = 100000
};
static const double MAX_NUMBER = 1e12;

static char input[MAX_INPUT + 1], filler[64 << 10];
static struct request requests[MAX_REQUESTS];
static size_t count, *cycle, cycle_length;

/* Removes a number from the front of `rest`, and the character that must follow it. */
static double take_number(struct text *rest, const char *digits, char after)
{
    char *end;
    double number = strtod(rest->data, &end);
    size_t length = strspn(rest->data, digits);
    if (length == 0 || end != rest->data + length || *end != after || number > MAX_NUMBER)
        refuse("request %zu on stdin must start with a line of four numbers: "
               "WEIGHT REQUEST_BYTES UPLOAD_BYTES EXPECT_BYTES",
               count + 1);
    *rest = text_between(end + 1, rest->data + rest->length);
    return number;
}

/* Removes and returns what comes before `mark`, and removes the mark. Without one, that is all. */
static struct text take_until(struct text *rest, char mark)
{
    const char *end = rest->data + rest->length, *found = memchr(rest->data, mark, rest->length);
    struct text taken = text_between(rest->data, found ? found : end);
    *rest = text_between(found ? found + 1 : end, end);
    return taken;
}

bool request_next_field(struct text *rest, struct text *name, struct text *value)
{
    struct text line = take_until(rest, '\n');
    line = take_until(&line, '\r');
    *name = take_until(&line, ':');
    *value = text_trim(line);
    return name->length > 0;
}

static void read_head(struct request *request)
{
    request->fields = request->raw;
    struct text line = take_until(&request->fields, '\n');
    request->method = take_until(&line, ' ');
    request->path = take_until(&line, ' ');
    request->head_only = text_equals(request->method, TEXT("HEAD"));
    request->host = TEXT("");
    for (struct text rest = request->fields, name, value; request_next_field(&rest, &name, &value);)
        if (text_matches(name, TEXT("host")))
            request->host = value;
}

const char *requests_host_name(void)
{
    static char name[256];
    struct text host = requests[0].host;
    host = take_until(&host, ':');
    snprintf(name, sizeof name, "%.*s", (int)host.length, host.data);
    return name[0] == '[' || name[strspn(name, "0123456789.")] == '\0' ? NULL : name;
}

static struct request take_request(struct text *rest)
{
    double weight = take_number(rest, "0123456789.e-", ' ');
    size_t raw_bytes = (size_t)take_number(rest, "0123456789", ' ');
    uint64_t upload_bytes = (uint64_t)take_number(rest, "0123456789", ' ');
    size_t expect_bytes = (size_t)take_number(rest, "0123456789", '\n');
    if (weight <= 0 || raw_bytes == 0)
        refuse("request %zu on stdin needs a weight and a length above 0", count + 1);
    if (raw_bytes + expect_bytes > rest->length)
        refuse("request %zu on stdin is shorter than its first line says", count + 1);
    struct text raw = {rest->data, raw_bytes};
    struct text expect = {raw.data + raw_bytes, expect_bytes};
    *rest = text_between(expect.data + expect_bytes, rest->data + rest->length);
    struct request request = {.weight = weight, .raw = raw, .expect = needle_make(expect)};
    request.total_bytes = raw_bytes + upload_bytes;
    read_head(&request);
    return request;
}

/* Small whole weights are kept exactly. Others are scaled, and each request keeps a turn. */
static void make_cycle(void)
{
    double total = 0;
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        total += requests[i].weight;
        whole = whole && requests[i].weight == floor(requests[i].weight);
    }
    double turns = whole && total <= MAX_EXACT_CYCLE ? total : MAX_EXACT_CYCLE;
    cycle = must_have(calloc((size_t)turns + count + 1, sizeof *cycle));
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < count; i++)
        for (long n = lround(fmax(requests[i].weight / total * turns, 1)); n > 0; n--) {
            size_t place = (size_t)nrand48(seed) % (cycle_length + 1);
            cycle[cycle_length++] = cycle[place];
            cycle[place] = i;
        }
}

void requests_read(void)
{
    struct text rest = {input, isatty(STDIN_FILENO) ? 0 : fread(input, 1, sizeof input, stdin)};
    if (rest.length == 0)
        refuse("there are no requests on stdin: docs/paced.md gives their format");
    if (rest.length > MAX_INPUT)
        refuse("stdin holds over %d MiB: give a large body as UPLOAD_BYTES", MAX_INPUT >> 20);
    for (; rest.length > 0; count++) {
        if (count == MAX_REQUESTS)
            refuse("stdin holds over %d requests: give fewer", MAX_REQUESTS);
        requests[count] = take_request(&rest);
    }
    make_cycle();
    memset(filler, 'x', sizeof filler);
}

const struct request *requests_pick(uint64_t turn)
{
    return &requests[cycle[turn % cycle_length]];
}

struct text request_rest(const struct request *request, uint64_t sent)
{
    if (sent < request->raw.length)
        return (struct text){request->raw.data + sent, request->raw.length - sent};
    uint64_t left = request->total_bytes - sent;
    return (struct text){filler, left < sizeof filler ? left : sizeof filler};
}
