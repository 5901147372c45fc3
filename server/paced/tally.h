/* What a thread has counted, and the report. */
#pragma once

#include <stdint.h>

enum outcome {
    FAILED_CONNECT,
    FAILED_READ,
    FAILED_WRITE,
    FAILED_STATUS,
    FAILED_BODY,
    FAILED_TIMEOUT,
    ANSWERED
};

extern const char *const FAILURES[ANSWERED];

enum {
    BUCKETS = 1400 /* 1.02 to this power, in microseconds, is longer than any run */
};

struct histogram {
    uint64_t counts[BUCKETS];
};

struct tally {
    uint64_t outcomes[ANSWERED + 1], bytes; /* of counted requests */
    struct histogram latency, lateness;
    uint64_t all_requests, opened, full_handshakes, resumed_handshakes; /* of the whole run */
    int64_t last_reply;
};

void histogram_add(struct histogram *histogram, int64_t ns);

/* Counts one request. A failure is given at least the timeout as its latency. */
void tally_count(struct tally *tally, enum outcome outcome, int64_t waited_ns);
void tally_merge(struct tally *total, const struct tally *part);
void tally_print(const struct tally *tally, int64_t duration_ns);
