#include "tls.h"

#include "fail.h"
#include "flags.h"

#ifndef NO_TLS

#include <openssl/err.h>
#include <openssl/ssl.h>

static SSL_CTX *context;

void tls_prepare(void)
{
    context = must_have(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS |
                                  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if (flags.h2)
        SSL_CTX_set_alpn_protos(context, (const unsigned char *)"\2h2", 3);
    SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY); /* or endless tickets could hold a thread */
#ifdef SSL_OP_IGNORE_UNEXPECTED_EOF
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF); /* many servers just close */
#endif
}

static ssize_t outcome(const struct tls *tls, int result)
{
    if (result > 0)
        return result;
    int error = SSL_get_error(tls->ssl, result);
    if (error == SSL_ERROR_WANT_READ)
        return IO_WANTS_READ;
    if (error == SSL_ERROR_WANT_WRITE)
        return IO_WANTS_WRITE;
    ERR_clear_error(); /* the queue is shared by the thread's connections */
    if (error == SSL_ERROR_ZERO_RETURN)
        return 0;
    SSL_set_quiet_shutdown(tls->ssl, 1); /* nothing may be sent after a fatal error */
    return IO_FAILED;
}

ssize_t tls_handshake(struct tls *tls, int fd)
{
    if (!tls->ssl) {
        tls->ssl = must_have(SSL_new(context));
        SSL_set_fd(tls->ssl, fd);
        if (flags.tls_name)
            SSL_set_tlsext_host_name(tls->ssl, flags.tls_name);
        if (tls->session)
            SSL_set_session(tls->ssl, tls->session);
    }
    return outcome(tls, SSL_connect(tls->ssl));
}

bool tls_resumed(const struct tls *tls)
{
    return SSL_session_reused(tls->ssl);
}

ssize_t tls_read(struct tls *tls, char *buffer, size_t size)
{
    return outcome(tls, SSL_read(tls->ssl, buffer, (int)size));
}

ssize_t tls_write(struct tls *tls, struct text bytes)
{
    return outcome(tls, SSL_write(tls->ssl, bytes.data, (int)bytes.length));
}

void tls_close(struct tls *tls)
{
    if (!tls->ssl)
        return;
    if (SSL_is_init_finished(tls->ssl)) {
        SSL_shutdown(tls->ssl);
        if (flags.resume_tls) { /* not sooner: TLS 1.3 sends its tickets after the handshake */
            tls_forget_session(tls);
            tls->session = SSL_get1_session(tls->ssl);
        }
    }
    SSL_free(tls->ssl);
    tls->ssl = NULL;
    ERR_clear_error();
}

void tls_forget_session(struct tls *tls)
{
    SSL_SESSION_free(tls->session);
    tls->session = NULL;
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"

void tls_prepare(void)
{
    refuse("this build has no TLS: install libssl-dev (dnf: openssl-devel) and build it again");
}

/* clang-format off */
ssize_t tls_handshake(struct tls *tls, int fd) { return IO_FAILED; }
bool tls_resumed(const struct tls *tls) { return false; }
ssize_t tls_read(struct tls *tls, char *buffer, size_t size) { return IO_FAILED; }
ssize_t tls_write(struct tls *tls, struct text bytes) { return IO_FAILED; }
void tls_close(struct tls *tls) {}
void tls_forget_session(struct tls *tls) {}
/* clang-format on */

#endif
