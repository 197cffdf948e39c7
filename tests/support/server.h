// An HTTP server on loopback, on a thread of its own: one request per connection, one at a time.
#ifndef CB_TESTS_SERVER_H
#define CB_TESTS_SERVER_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int connection; // write the response here; it is closed afterwards
    bool is_head;
    char target[512];
    char authorization[128]; // empty if not sent
    size_t first_byte;       // from Range, or 0
} http_request;

// Runs on the server's thread, where cmocka's assertions cannot be used.
typedef void http_handler(const http_request *request);

typedef struct {
    char url[64]; // http://127.0.0.1:PORT
    int listener;
    http_handler *handle;
    pthread_t thread;
} http_server;

void server_start(http_server *server, http_handler *handle);
void server_stop(http_server *server);

// Sends the status line, `headers` (each ending in \r\n) and the blank line.
void respond(const http_request *request, int status, const char *headers, ...)
    __attribute__((format(printf, 3, 4)));
// Sends nothing until the client gives up.
void stall(const http_request *request);

#endif
