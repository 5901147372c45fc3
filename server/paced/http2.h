/* A client that speaks HTTP/2, through libnghttp2. It sends --streams requests at once, and is
 * busy until all have ended. */
#pragma once

#include "client.h"

/* Call once, first. Refuses if this build has no HTTP/2. */
void http2_prepare(void);

void http2_send(struct client *client, uint64_t turn);
void http2_handle(struct client *client, uint32_t events);
void http2_destroy(struct client *client);
