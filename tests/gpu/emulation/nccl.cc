// The ranks meet in a file that they all map. An all-reduce is work on a stream: each rank posts
// its part, and adds up all of them once they are there.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>

namespace {

constexpr int MOST_RANKS = 8;
constexpr size_t MOST_BYTES = 16 << 20;

struct message {
    size_t bytes;
    ncclDataType_t type;
    alignas(8) char values[MOST_BYTES];
};

// All-reduces use the two messages in turn: no rank can be two ahead of another.
struct mailbox {
    std::atomic<long> posted;
    std::atomic<int> device; // from 1
    message messages[2];
};

struct shared_memory {
    std::atomic<int> arrivals;
    mailbox boxes[MOST_RANKS];
};

} // namespace

struct ncclComm {
    shared_memory *shared;
    int rank, ranks;
    long all_reduces;
    std::shared_ptr<bool> is_aborted;
    std::function<void()> pending; // a call takes effect only when its state is asked for
};

namespace {

template <typename Number> void add_messages(const ncclComm &c, long turn, void *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Number total = 0;
        for (int rank = 0; rank < c.ranks; rank++) {
            Number part;
            memcpy(&part, c.shared->boxes[rank].messages[turn % 2].values + i * sizeof part,
                   sizeof part);
            total += part;
        }
        static_cast<Number *>(to)[i] = total;
    }
}

bool try_all_reduce(const ncclComm &c, const void *from, void *to, size_t bytes,
                    ncclDataType_t type) {
    const long turn = c.all_reduces, silent = emulation::setting("EMULATED_SILENT_SUM", 0);
    mailbox &own = c.shared->boxes[c.rank];
    if (own.posted < turn && !(silent > 0 && turn >= silent)) {
        message &m = own.messages[turn % 2];
        m.bytes = bytes, m.type = type;
        memcpy(m.values, from, bytes);
        own.posted = turn;
    }
    for (int rank = 0; rank < c.ranks; rank++) {
        const mailbox &box = c.shared->boxes[rank];
        if (box.posted < turn)
            return false;
        emulation::require(box.messages[turn % 2].bytes == bytes &&
                               box.messages[turn % 2].type == type,
                           "all ranks make the same all-reduces in the same order");
    }
    if (type == ncclFloat)
        add_messages<float>(c, turn, to, bytes / 4);
    else if (type == ncclDouble)
        add_messages<double>(c, turn, to, bytes / 8);
    else
        add_messages<int64_t>(c, turn, to, bytes / 8);
    return true;
}

} // namespace

const char *ncclGetErrorString(ncclResult_t status) {
    return status == ncclInvalidUsage ? "invalid usage" : "unhandled system error";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    snprintf(id->internal, sizeof id->internal, "nccl-XXXXXX");
    const int file = mkstemp(id->internal);
    const bool is_made = file >= 0 && ftruncate(file, sizeof(shared_memory)) == 0;
    return is_made && close(file) == 0 ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank,
                                    const ncclConfig_t *config) {
    emulation::require(config->blocking == 0, "no call can block");
    emulation::require(rank >= 0 && rank < ranks && ranks <= MOST_RANKS, "the ranks are few");
    const int file = open(id.internal, O_RDWR);
    void *memory =
        mmap(nullptr, sizeof(shared_memory), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED || close(file) != 0)
        return ncclSystemError;
    auto *shared = static_cast<shared_memory *>(memory);
    shared->boxes[rank].device = emulation::current_device() + 1;
    if (++shared->arrivals == ranks)
        unlink(id.internal);
    *comm = new ncclComm{shared, rank, ranks, 0, std::make_shared<bool>(false), nullptr};
    return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    *state = comm->shared->arrivals < comm->ranks ? ncclInProgress : ncclSuccess;
    for (int a = 0; a < comm->ranks && *state == ncclSuccess; a++)
        for (int b = 0; b < a; b++)
            if (comm->shared->boxes[a].device == comm->shared->boxes[b].device)
                *state = ncclInvalidUsage;
    if (comm->pending)
        comm->pending();
    comm->pending = nullptr;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
    *comm->is_aborted = true;
    munmap(comm->shared, sizeof(shared_memory));
    delete comm;
    return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t /*operation*/, ncclComm_t comm, cudaStream_t stream) {
    const size_t bytes = count * (type == ncclFloat ? 4 : 8);
    if (!emulation::is_on_device(from, bytes) || !emulation::is_on_device(to, bytes) ||
        bytes > MOST_BYTES)
        return ncclInvalidArgument;
    emulation::require(!comm->pending, "a call waits until the last is no longer in progress");
    comm->all_reduces++;
    comm->pending = [=, c = *comm] {
        emulation::enqueue_waiting(
            stream, [=] { return *c.is_aborted || try_all_reduce(c, from, to, bytes, type); });
    };
    return ncclInProgress;
}
