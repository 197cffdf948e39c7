#include "tests/support/server.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/unit.h"

static bool read_request(http_request *request) {
    char text[4096] = "", method[8];
    for (size_t size = 0; !strstr(text, "\r\n\r\n");) {
        const ssize_t got = read(request->connection, text + size, sizeof text - 1 - size);
        if (got <= 0)
            return false;
        size += (size_t)got;
    }
    if (sscanf(text, "%7s %511s", method, request->target) != 2)
        return false;
    request->is_head = strcmp(method, "HEAD") == 0;
    const char *range = strstr(text, "\nRange: bytes=");
    request->first_byte = range ? strtoul(strchr(range, '=') + 1, NULL, 10) : 0;
    const char *token = strstr(text, "\nAuthorization:");
    return !token || sscanf(token, " Authorization: %127[^\r]", request->authorization) == 1;
}

static void *serve(void *context) {
    const http_server *server = context;
    for (int connection; (connection = accept(server->listener, NULL, NULL)) >= 0;) {
        http_request request = {.connection = connection};
        if (read_request(&request))
            server->handle(&request);
        close(connection);
    }
    return NULL;
}

void server_start(http_server *server, http_handler *handle) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    signal(SIGPIPE, SIG_IGN); // a client may leave early
    *server = (http_server){.listener = socket(AF_INET, SOCK_STREAM, 0), .handle = handle};
    assert_return_code(bind(server->listener, (struct sockaddr *)&address, size), 0);
    assert_return_code(listen(server->listener, 16), 0);
    assert_return_code(getsockname(server->listener, (struct sockaddr *)&address, &size), 0);
    snprintf(server->url, sizeof server->url, "http://127.0.0.1:%d", ntohs(address.sin_port));
    assert_int_equal(pthread_create(&server->thread, NULL, serve, server), 0);
}

void server_stop(http_server *server) {
    shutdown(server->listener, SHUT_RDWR); // ends accept()
    pthread_join(server->thread, NULL);
    close(server->listener);
}

void respond(const http_request *request, int status, const char *headers, ...) {
    dprintf(request->connection, "HTTP/1.1 %d Mock\r\nConnection: close\r\n", status);
    va_list arguments;
    va_start(arguments, headers);
    vdprintf(request->connection, headers, arguments);
    va_end(arguments);
    dprintf(request->connection, "\r\n");
}

void stall(const http_request *request) {
    char byte;
    while (read(request->connection, &byte, 1) > 0) {
    }
}
