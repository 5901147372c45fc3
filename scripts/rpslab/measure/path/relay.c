/* A network path between two TUN devices: delay, loss, a bottleneck and an MTU black hole.
 *
 * Usage: relay UP_DEVICE tun|tap DOWN_DEVICE DELAY_MS LOSS_PERCENT MBIT MTU
 *
 * Up is towards the server. What is read from a device is written back to it when it is due.
 * Descriptors 3 and 4 must be open on /dev/net/tun, so that the relay needs no privilege.
 * Each byte on stdin asks for one line of JSON, on what happened since the last.
 *
 * The kernel hands over TCP in bundles of up to 64 kB. Each packet in one meets its own fate, and
 * neighbours that fall due together go on as a smaller bundle, which keeps the relay cheap.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_ether.h>
#include <linux/if_tun.h>
#include <linux/ip.h>
#include <linux/tcp.h>
#include <linux/virtio_net.h>
#include <math.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    LARGEST_FRAME = 65536 + ETH_HLEN,
    MOST_HELD_BYTES = 256 << 20,
    READS_A_TURN = 256, /* so that a flood cannot hold up what is due */
};

/* All times are in milliseconds. */
static const double SHORTEST_QUEUE = 10, SHORTEST_TICK = 0.2, LONGEST_TICK = 1;
static const double TICKS_A_ROUND_TRIP = 128;

struct held {
    struct held *next;
    double due;
    double unread; /* how long it had waited in the kernel, beyond what `due` allows for */
    size_t packets, bits, length;
    struct virtio_net_hdr offload;
    _Alignas(4) unsigned char frame[];
};

struct counts {
    size_t packets, lost, queue_drops, too_big, overruns, delivered, bits;
    double late_sum, late_worst;
};

struct direction {
    int device;
    size_t link_header;
    double loss;
    double busy_until; /* the bottleneck */
    double emptied;    /* when the device last had nothing to read */
    struct held *first, *last;
    size_t held_bytes;
    struct counts counts;
};

/* One read: a packet, or a bundle of them that share their headers. */
struct bundle {
    struct virtio_net_hdr offload;
    unsigned char *frame;
    size_t length, headers, step, packets;
    double unread;
};

static double delay, tick, bits_a_ms;
static size_t mtu;

static void fail(const char *what)
{
    perror(what);
    exit(1);
}

static double now(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return (double)clock.tv_sec * 1e3 + (double)clock.tv_nsec / 1e6;
}

static size_t smaller(size_t one, size_t other)
{
    return one < other ? one : other;
}

static uint16_t sum_of(const void *bytes, size_t length, uint32_t sum)
{
    const unsigned char *byte = bytes;
    for (size_t i = 0; i < length; i += 2)
        sum += (uint32_t)byte[i] << 8 | byte[i + 1];
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)sum;
}

/* Gives a part of a bundle the headers that it would have had on its own. */
static void mend_headers(struct held *part, const struct bundle *whole, size_t from, size_t link)
{
    struct iphdr ip;
    struct tcphdr tcp;
    memcpy(&ip, part->frame + link, sizeof ip);
    size_t ip_header = ip.ihl * 4UL, tcp_at = link + ip_header;
    memcpy(&tcp, part->frame + tcp_at, sizeof tcp);

    ip.tot_len = htons(part->length - link);
    ip.id = htons(ntohs(ip.id) + from);
    ip.check = 0;
    uint16_t options = sum_of(part->frame + link + sizeof ip, ip_header - sizeof ip, 0);
    ip.check = htons(~sum_of(&ip, sizeof ip, options));

    tcp.seq = htonl(ntohl(tcp.seq) + from * whole->step);
    if (from > 0)
        tcp.cwr = 0;
    if (from + part->packets < whole->packets)
        tcp.fin = tcp.psh = 0;
    /* The sum of the addresses, protocol and length. The kernel adds the rest if it must. */
    const unsigned char *addresses = part->frame + link + offsetof(struct iphdr, saddr);
    tcp.check = htons(sum_of(addresses, 2 * sizeof ip.saddr, ip.protocol + part->length - tcp_at));

    memcpy(part->frame + link, &ip, sizeof ip);
    memcpy(part->frame + tcp_at, &tcp, sizeof tcp);
    part->offload = (struct virtio_net_hdr){
        .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
        .gso_type = part->packets > 1 ? whole->offload.gso_type : VIRTIO_NET_HDR_GSO_NONE,
        .gso_size = whole->step,
        .hdr_len = whole->headers,
        .csum_start = tcp_at,
        .csum_offset = offsetof(struct tcphdr, check),
    };
}

static size_t payload_of(const struct bundle *bundle, size_t from, size_t to)
{
    return smaller(to * bundle->step, bundle->length - bundle->headers) - from * bundle->step;
}

/* Holds the packets from `from` up to `to`, the last that passed the bottleneck. */
static void hold(struct direction *way, const struct bundle *bundle, size_t from, size_t to)
{
    if (from == to)
        return;
    size_t payload = payload_of(bundle, from, to), length = bundle->headers + payload;
    struct held *part = way->held_bytes < MOST_HELD_BYTES ? malloc(sizeof *part + length) : NULL;
    if (!part) {
        way->counts.overruns += to - from;
        return;
    }
    *part = (struct held){
        .due = way->busy_until + delay / 2,
        .unread = bundle->unread,
        .packets = to - from,
        .bits = 8 * (payload + (to - from) * (bundle->headers - way->link_header)),
        .length = length,
        .offload = bundle->offload,
    };
    memcpy(part->frame, bundle->frame, bundle->headers);
    memcpy(part->frame + bundle->headers, bundle->frame + bundle->headers + from * bundle->step,
           payload);
    if (bundle->offload.gso_type != VIRTIO_NET_HDR_GSO_NONE)
        mend_headers(part, bundle, from, way->link_header);
    *(way->first ? &way->last->next : &way->first) = part;
    way->last = part;
    way->held_bytes += length;
}

/* The counter of whatever drops this packet, or NULL if it goes through. */
static size_t *dropped_by(struct direction *way, size_t bytes, double arrived)
{
    if (drand48() < way->loss)
        return &way->counts.lost;
    if (mtu && bytes > mtu)
        return &way->counts.too_big;
    if (way->busy_until - arrived > fmax(delay, SHORTEST_QUEUE))
        return &way->counts.queue_drops;
    return NULL;
}

static void admit(struct direction *way, const struct bundle *bundle, double arrived)
{
    way->counts.packets += bundle->packets;
    way->busy_until = fmax(way->busy_until, arrived);
    size_t from = 0;
    double began = way->busy_until;
    for (size_t i = 0; i < bundle->packets; i++) {
        size_t bytes = bundle->headers - way->link_header + payload_of(bundle, i, i + 1);
        size_t *dropped = dropped_by(way, bytes, arrived);
        double sending = bits_a_ms > 0 ? 8 * (double)bytes / bits_a_ms : 0;
        if (dropped || way->busy_until + sending - began > tick) {
            hold(way, bundle, from, i);
            from = dropped ? i + 1 : i;
            began = way->busy_until;
        }
        if (dropped)
            ++*dropped;
        else
            way->busy_until += sending;
    }
    hold(way, bundle, from, bundle->packets);
}

/* Finds the packets in a read. False for the device's own chatter, such as IPv6's. */
static bool measure(struct bundle *bundle, size_t link)
{
    const unsigned char *ip = bundle->frame + link;
    if (bundle->length < link + sizeof(struct iphdr) + sizeof(struct tcphdr) || ip[0] >> 4 != 4 ||
        ip[offsetof(struct iphdr, protocol)] != IPPROTO_TCP)
        return false;
    bundle->headers = bundle->length;
    bundle->packets = 1;
    if (bundle->offload.gso_type == VIRTIO_NET_HDR_GSO_NONE)
        return true;
    size_t ip_header = (ip[0] & 0xf) * 4UL, tcp_header = (ip[ip_header + 12] >> 4) * 4UL;
    bundle->headers = link + ip_header + tcp_header;
    bundle->step = bundle->offload.gso_size;
    if (ip_header < sizeof(struct iphdr) || tcp_header < sizeof(struct tcphdr) ||
        bundle->headers >= bundle->length || !bundle->step)
        return false;
    bundle->packets = (bundle->length - bundle->headers + bundle->step - 1) / bundle->step;
    return true;
}

/* Reads what is waiting. False if there is more. */
static bool receive(struct direction *way)
{
    static unsigned char frame[LARGEST_FRAME];
    for (int i = 0; i < READS_A_TURN; i++) {
        struct bundle bundle = {.frame = frame};
        struct iovec parts[] = {{&bundle.offload, sizeof bundle.offload}, {frame, sizeof frame}};
        ssize_t got = readv(way->device, parts, 2);
        double time = now();
        if (got < 0 && errno != EAGAIN)
            fail("read a packet");
        if (got < 0) {
            way->emptied = time;
            return true;
        }
        /* TUN gives no time of arrival, so take the middle of the time since the last look. Make
         * up for half a tick of that wait at most: the rest is lateness, and is reported. */
        double waited = (time - way->emptied) / 2, made_up = fmin(waited, tick / 2);
        bundle.unread = waited - made_up;
        bundle.length = smaller((size_t)got - sizeof bundle.offload, sizeof frame);
        if (measure(&bundle, way->link_header))
            admit(way, &bundle, time - made_up);
    }
    return false;
}

static void deliver(struct direction *way, double until)
{
    struct counts *counts = &way->counts;
    while (way->first && way->first->due <= until) {
        struct held *part = way->first;
        struct iovec parts[] = {{&part->offload, sizeof part->offload},
                                {part->frame, part->length}};
        double late = now() - part->due + part->unread;
        if (writev(way->device, parts, 2) < 0) {
            counts->overruns += part->packets;
        } else {
            counts->delivered += part->packets;
            counts->bits += part->bits;
            counts->late_sum += late * (double)part->packets;
            counts->late_worst = fmax(counts->late_worst, late);
        }
        way->first = part->next;
        way->held_bytes -= part->length;
        free(part);
    }
}

static double mean_lateness(const struct counts *counts)
{
    return counts->delivered ? counts->late_sum / (double)counts->delivered : 0;
}

static void report(struct counts *up, struct counts *down)
{
    static double since;
    char request;
    if (read(STDIN_FILENO, &request, 1) != 1)
        exit(0);
    double time = now();
    printf("{\"seconds\": %.4f, ", (time - since) / 1e3);
    if (up->delivered || down->delivered)
        printf("\"delay_ms\": %.3f, \"worst_delay_ms\": %.3f, ",
               delay + mean_lateness(up) + mean_lateness(down),
               delay + up->late_worst + down->late_worst);
    printf("\"packets_up\": %zu, \"packets_down\": %zu, \"bits_up\": %zu, \"bits_down\": %zu, "
           "\"lost\": %zu, \"queue_drops\": %zu, \"too_big\": %zu, \"overruns\": %zu}\n",
           up->packets, down->packets, up->bits, down->bits, down->lost,
           up->queue_drops + down->queue_drops, up->too_big + down->too_big,
           up->overruns + down->overruns);
    fflush(stdout);
    *up = *down = (struct counts){0};
    since = time;
}

/* How long this process has waited for a CPU so far, or 0 if the kernel does not say. */
static double time_without_cpu(int schedstat)
{
    char text[96] = "";
    const char *second = pread(schedstat, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return second ? strtod(second, NULL) / 1e6 : 0;
}

static struct timespec span_of(double ms)
{
    int64_t ns = (int64_t)(fmax(ms, 0) * 1e6);
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
}

/* Sleeps until a packet arrives or falls due, or a report is asked for. */
static void await(struct direction ways[2], int schedstat)
{
    struct pollfd watched[] = {
        {ways[0].device, POLLIN, 0}, {ways[1].device, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    if (poll(watched, 3, 0) == 0) {
        double due = fmin(ways[0].first ? ways[0].first->due : INFINITY,
                          ways[1].first ? ways[1].first->due : INFINITY);
        double before = time_without_cpu(schedstat);
        struct timespec span = span_of(isinf(due) ? 0 : due - now());
        if (ppoll(watched, 3, isinf(due) ? NULL : &span, NULL) < 0 && errno != EINTR)
            fail("wait for a packet");
        /* Nothing can have arrived before the relay was woken. */
        double woken = now() - (time_without_cpu(schedstat) - before);
        ways[0].emptied = ways[1].emptied = woken;
    }
    if (watched[2].revents)
        report(&ways[0].counts, &ways[1].counts);
}

static struct direction attach(int device, const char *name, bool is_tap)
{
    struct ifreq request = {0};
    request.ifr_flags = (short)((is_tap ? IFF_TAP : IFF_TUN) | IFF_NO_PI | IFF_VNET_HDR);
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    if (ioctl(device, TUNSETIFF, &request) || fcntl(device, F_SETFL, O_NONBLOCK) ||
        ioctl(device, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO_ECN))
        fail(name);
    return (struct direction){.device = device, .link_header = is_tap ? ETH_HLEN : 0};
}

int main(int count, char **words)
{
    if (count != 8) {
        fputs("usage: relay UP_DEVICE tun|tap DOWN_DEVICE DELAY_MS LOSS_PERCENT MBIT MTU\n",
              stderr);
        return 2;
    }
    struct direction ways[] = {attach(3, words[1], strcmp(words[2], "tap") == 0),
                               attach(4, words[3], false)};
    delay = strtod(words[4], NULL);
    ways[1].loss = strtod(words[5], NULL) / 100;
    bits_a_ms = strtod(words[6], NULL) * 1e3;
    mtu = strtoul(words[7], NULL, 10);
    tick = fmin(fmax(delay / TICKS_A_ROUND_TRIP, SHORTEST_TICK), LONGEST_TICK);
    srand48((long)(now() * 1e6) ^ getpid());
    prctl(PR_SET_TIMERSLACK, 1UL);
    int schedstat = open("/proc/self/schedstat", O_RDONLY);

    for (double last_turn = 0;;) {
        await(ways, schedstat);
        double turn = now();
        /* A lone packet is served on time. In a stream, wake once a tick and serve what is due
         * within half a tick either way, so that the mean stays true. */
        bool streaming = turn - last_turn < 1.5 * tick, drained = true;
        for (int i = 0; i < 2; i++) {
            drained &= receive(&ways[i]);
            deliver(&ways[i], now() + (streaming ? tick / 2 : 0));
        }
        last_turn = turn;
        if (streaming && drained) {
            struct timespec rest = span_of(turn + tick - now());
            nanosleep(&rest, NULL);
        }
    }
}
