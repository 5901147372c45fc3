/* TLS over a non-blocking socket. Certificates are not checked. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

/* What a read or a write returns in place of a count. A read returns 0 at the end. */
enum {
    IO_FAILED = -1,
    IO_WANTS_READ = -2,
    IO_WANTS_WRITE = -3
};

/* Starts as all zeroes, and lasts from one connection to the next. */
struct tls {
    struct ssl_st *ssl;
    struct ssl_session_st *session; /* to resume */
};

/* Call once, first. Refuses if this build has no TLS. */
void tls_prepare(void);

/* Starts or continues the handshake. Returns a positive number once it is done. */
ssize_t tls_handshake(struct tls *tls, int fd);
bool tls_resumed(const struct tls *tls);

/* `size` must hold a whole record, 16 KiB, or epoll would not report the rest. */
ssize_t tls_read(struct tls *tls, char *buffer, size_t size);
ssize_t tls_write(struct tls *tls, struct text bytes);

/* Ends the connection's TLS, if it has any, and leaves its socket open. */
void tls_close(struct tls *tls);
void tls_forget_session(struct tls *tls);
