#include "core/data/pretrain/shards/hdf5/protocol.h"

#include <errno.h>
#include <sys/socket.h>

bool cb_hdf5_send(int socket, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

bool cb_hdf5_receive(int socket, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = recv(socket, (char *)bytes + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}
