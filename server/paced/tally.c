#include "tally.h"

#include "base/clock.h"
#include "flags.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The buckets of the lab's report.lua: exact below 50 us, and 2% apart from there. */
enum {
    EXACT_BELOW_US = 50
};
static const double GROWTH = 1.02;

const char *const FAILURES[] = {"connect", "read", "write", "status", "body", "timeout"};

void histogram_add(struct histogram *histogram, int64_t ns)
{
    int64_t us = ns > 0 ? ns / NS_PER_US : 0;
    int64_t bucket = us < EXACT_BELOW_US ? us : lround(log((double)us) / log(GROWTH));
    histogram->counts[bucket < BUCKETS ? bucket : BUCKETS - 1]++;
}

static int64_t bucket_us(int bucket)
{
    return bucket < EXACT_BELOW_US ? bucket : llround(pow(GROWTH, bucket));
}

void tally_count(struct tally *tally, enum outcome outcome, int64_t waited_ns)
{
    if (outcome != ANSWERED && waited_ns < flags.timeout_ns)
        waited_ns = flags.timeout_ns;
    tally->outcomes[outcome]++;
    histogram_add(&tally->latency, waited_ns);
}

void tally_merge(struct tally *total, const struct tally *part)
{
    for (int i = 0; i <= ANSWERED; i++)
        total->outcomes[i] += part->outcomes[i];
    for (int i = 0; i < BUCKETS; i++) {
        total->latency.counts[i] += part->latency.counts[i];
        total->lateness.counts[i] += part->lateness.counts[i];
    }
    total->bytes += part->bytes;
    total->all_requests += part->all_requests;
    total->opened += part->opened;
    total->full_handshakes += part->full_handshakes;
    total->resumed_handshakes += part->resumed_handshakes;
    if (part->last_reply > total->last_reply)
        total->last_reply = part->last_reply;
}

static double percentile_ms(const struct histogram *histogram, uint64_t total, uint64_t percent)
{
    int bucket = 0;
    for (uint64_t seen = histogram->counts[0]; seen * 100 < total * percent;)
        seen += histogram->counts[++bucket];
    return (double)bucket_us(bucket) / 1e3;
}

static void print_percentiles(const char *name, const struct histogram *histogram)
{
    uint64_t total = 0;
    for (int i = 0; i < BUCKETS; i++)
        total += histogram->counts[i];
    if (total > 0)
        printf("%s: median %.3f ms, p99 %.3f ms, longest %.3f ms\n", name,
               percentile_ms(histogram, total, 50), percentile_ms(histogram, total, 99),
               percentile_ms(histogram, total, 100));
}

static void print_for_people(const struct tally *tally, int64_t duration_ns)
{
    double seconds = (double)duration_ns / NS_PER_S;
    printf("%" PRIu64 " good replies in %.3f s (%.1f a second); connections opened: %" PRIu64 "\n",
           tally->outcomes[ANSWERED], seconds, (double)tally->outcomes[ANSWERED] / seconds,
           tally->opened);
    print_percentiles("Latency", &tally->latency);
    print_percentiles("The client's own lateness", &tally->lateness);
    for (int i = 0; i < ANSWERED; i++)
        if (tally->outcomes[i] > 0)
            printf("Failed (%s): %" PRIu64 "\n", FAILURES[i], tally->outcomes[i]);
}

static void print_buckets(const char *name, const struct histogram *histogram)
{
    const char *comma = "";
    printf(",\"%s\":[", name);
    for (int i = 0; i < BUCKETS; i++)
        if (histogram->counts[i] > 0) {
            printf("%s[%" PRId64 ",%" PRIu64 "]", comma, bucket_us(i), histogram->counts[i]);
            comma = ",";
        }
    printf("]");
}

void tally_print(const struct tally *tally, int64_t duration_ns)
{
    print_for_people(tally, duration_ns);
    printf("rpslab: {\"duration_us\":%" PRId64 ",\"requests\":%" PRIu64 ",\"bytes\":%" PRIu64
           ",\"errors\":{",
           duration_ns / NS_PER_US, tally->outcomes[ANSWERED], tally->bytes);
    for (int i = 0; i < ANSWERED; i++)
        printf("%s\"%s\":%" PRIu64, i > 0 ? "," : "", FAILURES[i], tally->outcomes[i]);
    printf("}");
    print_buckets("histogram", &tally->latency);
    if (flags.rate > 0)
        print_buckets("lateness", &tally->lateness);
    printf(",\"opened\":%" PRIu64 ",\"handshakes\":{\"full\":%" PRIu64 ",\"resumed\":%" PRIu64
           "},\"all_requests\":%" PRIu64 "}\n",
           tally->opened, tally->full_handshakes, tally->resumed_handshakes, tally->all_requests);
}
