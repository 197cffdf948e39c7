// One HTTP exchange at a time, through libcurl, which obeys the proxy variables. Redirects and
// retries are the caller's.
#ifndef CB_IO_HUB_HTTP_H
#define CB_IO_HUB_HTTP_H

#include <stdbool.h>
#include <stdint.h>

#include "core/base/text.h"

enum { CB_URL_SIZE = 8192 };

typedef struct cb_http cb_http;

typedef enum {
    CB_HTTP_ANSWERED,    // with any status
    CB_HTTP_BROKEN,      // cut or stalled: worth another try
    CB_HTTP_UNREACHABLE, // no server has answered on this client, or it cannot be trusted
    CB_HTTP_STOPPED,     // by the receiver
} cb_http_outcome;

// Takes the next bytes of a 2xx body, or returns false to stop.
typedef bool cb_http_receiver(void *context, cb_text bytes);

typedef struct {
    const char *url;
    double timeout; // seconds of silence to put up with
    uint64_t first_byte;
    cb_http_receiver *receive; // NULL asks for the headers alone
    void *context;
} cb_http_request;

// `token`, which may be empty, is sent only to the scheme, host and port of `home`.
cb_status cb_http_open(const char *home, const char *token, cb_http **http, cb_error *err);
void cb_http_close(cb_http *http);
// "scheme://host:port" of `home`: for messages, since it holds no password.
const char *cb_http_home(const cb_http *http);

// When broken or unreachable, `cause` says why in a few words.
cb_http_outcome cb_http_send(cb_http *http, const cb_http_request *request, cb_error *cause);

// These describe the latest response, also while its body arrives.
int cb_http_status(const cb_http *http);
// The value of a header, with '?' for each unprintable byte, or "".
const char *cb_http_header(const cb_http *http, const char *name);
// The whole URL that a redirect leads to, or NULL.
const char *cb_http_redirect(const cb_http *http);

#endif
