/* The command line. */
#pragma once

#include "base/address.h"

#include <stdint.h>

enum {
    STATUS_LIMIT = 1000
};

struct flags {
    union address address;
    const char *tls_name;
    bool tls, resume_tls, burst, close, h2, show;
    int connections, threads, streams;
    int64_t window_ns, warmup_ns, pause_ns, timeout_ns;
    double rate; /* 0 in a closed loop */
    bool expected[STATUS_LIMIT];
};

/* Set before the threads start, and only read after that. */
extern struct flags flags;

void flags_parse(int argc, char **argv);
