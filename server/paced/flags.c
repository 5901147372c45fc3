#include "flags.h"

#include "base/clock.h"
#include "fail.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CONNECTIONS = 25000,
    MAX_THREADS = 256,
    MAX_STREAMS = 256,
    MAX_SECONDS = 24 * 60 * 60,
    MAX_NAME = 255
};

static const char USAGE[] =
    "usage: paced --address IP --port N [--tls] [--tls-name NAME] [--resume-tls]\n"
    "  --connections N --seconds S [--warmup S] [--threads N] [--rate R | --pause-ms P]\n"
    "  [--burst] [--close] [--timeout S] [--expect-status N]... [--h2] [--streams N] [--show]\n"
    "  < requests";

struct flags flags = {.threads = 1, .streams = 1, .timeout_ns = 5LL * NS_PER_S};

/* These take `pair`, which points to a flag's name, followed by its value. */
static const char *value(char **pair)
{
    if (!pair[1])
        refuse("%s needs a value", pair[0]);
    return pair[1];
}

static double number(char **pair, double low, double high)
{
    char *end;
    double found = strtod(value(pair), &end);
    if (end == pair[1] || *end || !(found >= low && found <= high))
        refuse("%s is '%s': use a number from %.10g to %.10g", pair[0], pair[1], low, high);
    return found;
}

static int whole(char **pair, int low, int high)
{
    double found = number(pair, low, high);
    if (found != floor(found))
        refuse("%s is '%s': use a whole number", pair[0], pair[1]);
    return (int)found;
}

static int64_t seconds_in_ns(char **pair, double low)
{
    return llround(number(pair, low, MAX_SECONDS) * NS_PER_S);
}

static bool is(char **pair, const char *name)
{
    return strcmp(pair[0], name) == 0;
}

static bool *switch_named(char **word)
{
    if (is(word, "--tls"))
        return &flags.tls;
    if (is(word, "--resume-tls"))
        return &flags.resume_tls;
    if (is(word, "--h2"))
        return &flags.h2;
    if (is(word, "--show"))
        return &flags.show;
    if (is(word, "--burst"))
        return &flags.burst;
    return is(word, "--close") ? &flags.close : NULL;
}

static void settle(const char *host, int port)
{
    if (flags.show) {
        flags.burst = true;
        flags.connections = 1;
    }
    if (!host || !port || !flags.connections || !(flags.window_ns || flags.burst))
        refuse("--address, --port, --connections and --seconds are all needed: see --help");
    if (!address_parse(&flags.address, host, port))
        refuse("--address is '%s': use a numeric IPv4 or IPv6 address", host);
    if ((flags.rate > 0) + (flags.pause_ns > 0) + flags.burst > 1)
        refuse("use only one of --rate, --pause-ms and --burst");
    if (flags.streams > 1 && (!flags.h2 || flags.rate > 0 || flags.show))
        refuse("--streams needs --h2, and cannot go with --rate or --show");
    if ((flags.tls_name || flags.resume_tls) && !flags.tls)
        refuse("--tls-name and --resume-tls need --tls");
    if (flags.tls_name && (!*flags.tls_name || strlen(flags.tls_name) > MAX_NAME))
        refuse("--tls-name must have from 1 to %d characters", MAX_NAME);
    if (!memchr(flags.expected, true, sizeof flags.expected))
        flags.expected[200] = true;
    if (flags.threads > flags.connections)
        flags.threads = flags.connections;
    if (flags.burst) {
        flags.window_ns = flags.warmup_ns = 0;
        flags.close = true;
    }
}

void flags_parse(int argc, char **argv)
{
    const char *host = NULL;
    int port = 0;
    for (char **word = argv + 1; word < argv + argc; word++) {
        bool *on = switch_named(word);
        if (on) {
            *on = true;
            continue;
        }
        if (is(word, "--help")) {
            puts(USAGE);
            exit(0);
        }
        if (is(word, "--address"))
            host = value(word);
        else if (is(word, "--port"))
            port = whole(word, 1, UINT16_MAX);
        else if (is(word, "--tls-name"))
            flags.tls_name = value(word);
        else if (is(word, "--connections"))
            flags.connections = whole(word, 1, MAX_CONNECTIONS);
        else if (is(word, "--threads"))
            flags.threads = whole(word, 1, MAX_THREADS);
        else if (is(word, "--streams"))
            flags.streams = whole(word, 1, MAX_STREAMS);
        else if (is(word, "--seconds"))
            flags.window_ns = seconds_in_ns(word, 0.001);
        else if (is(word, "--warmup"))
            flags.warmup_ns = seconds_in_ns(word, 0);
        else if (is(word, "--timeout"))
            flags.timeout_ns = seconds_in_ns(word, 0.001);
        else if (is(word, "--rate"))
            flags.rate = number(word, 0.001, 1e7);
        else if (is(word, "--pause-ms"))
            flags.pause_ns = llround(number(word, 0, MAX_SECONDS * 1e3) * NS_PER_MS);
        else if (is(word, "--expect-status"))
            flags.expected[whole(word, 100, STATUS_LIMIT - 1)] = true;
        else
            refuse("there is no flag '%s': see --help", *word);
        word++;
    }
    settle(host, port);
}
