/* The requests to send, and the order that they are sent in. */
#pragma once

#include "needle.h"

struct request {
    double weight;
    struct text raw;
    uint64_t total_bytes; /* with the upload */
    bool head_only;       /* its reply has no body, whatever the reply's head says */
    struct needle expect;
    struct text method, path, host; /* these and the next lie in `raw` */
    struct text fields;             /* all that follows its first line */
};

/* Reads the records on stdin, or refuses them. */
void requests_read(void);

/* The request whose turn it is, in a cycle that is the same in every run. */
const struct request *requests_pick(uint64_t turn);

/* The first request's Host without its port; NULL if that is an address, or there is none. */
const char *requests_host_name(void);

/* Takes one header from the front of `rest`. After the last, `rest` is left as the body. */
bool request_next_field(struct text *rest, struct text *name, struct text *value);

/* The next bytes to send, after the first `sent`. Empty when all are sent. */
struct text request_rest(const struct request *request, uint64_t sent);
