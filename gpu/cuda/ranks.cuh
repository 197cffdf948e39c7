// All-reduces between GPUs. NCCL has a stream of its own, and reduces each stage's gradients, which
// are contiguous, while the backward pass goes on with the next stage.
#pragma once

#include <ctime>

#include "gpu/cuda/memory.cuh"

namespace cb {

#ifdef CB_WITH_NCCL

inline void sleep_briefly() {
    constexpr timespec MOMENT = {0, 50000};
    nanosleep(&MOMENT, nullptr);
}

inline bool is_within_timeout(device &d, time_t start) {
    return record_failure(d, difftime(time(nullptr), start) <= d.comm->timeout, "NCCL",
                          "no answer from another rank within --rank-timeout");
}

// NCCL's kernels wait for ever for a rank that has gone, and only an abort ends them.
inline void leave(device &d) {
    if (d.nccl)
        ncclCommAbort(d.nccl);
    d.nccl = nullptr;
}

// NCCL is set not to block, so that a rank that has gone cannot hold this one in a call.
inline bool check(device &d, ncclResult_t status, const char *what) {
    for (const time_t start = time(nullptr); status == ncclInProgress;) {
        if (!is_within_timeout(d, start))
            return false;
        const ncclResult_t asked = ncclCommGetAsyncError(d.nccl, &status);
        status = asked == ncclSuccess ? status : asked;
        if (status == ncclInProgress)
            sleep_briefly();
    }
    return record_failure(d, status == ncclSuccess, what, ncclGetErrorString(status));
}

inline cb_status join(cb_backend *backend, cb_comm *comm, cb_error *err) {
    device &d = device_of(backend);
    ncclUniqueId id = {};
    CB_CUDA(d, cudaStreamCreateWithFlags(&d.comm_stream, cudaStreamNonBlocking));
    CB_CUDA(d, cudaEventCreate(&d.ready));
    CB_CUDA(d, cudaEventCreate(&d.reduced));
    CB_CUDA(d, cudaEventCreate(&d.all_reduces_done));
    if (comm->rank == 0)
        CB_CUDA(d, ncclGetUniqueId(&id));
    CB_TRY(wait(d, err));
    CB_TRY(comm->broadcast(comm, &id, sizeof id, err));
    d.comm = comm;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    if (CB_CUDA(d, ncclCommInitRankConfig(&d.nccl, comm->size, id, comm->rank, &config)))
        return CB_OK;
    leave(d);
    return fail(err, CB_FAILED,
                "NCCL does not start: %s. Each rank needs a GPU of its own; NCCL_DEBUG=WARN tells "
                "more.",
                d.failure);
}

inline void make_stream_wait(device &d, cudaStream_t later, cudaStream_t earlier,
                             cudaEvent_t event) {
    CB_CUDA(d, cudaEventRecord(event, earlier));
    CB_CUDA(d, cudaStreamWaitEvent(later, event, 0));
}

inline void all_reduce(device &d, void *values, size_t count, ncclDataType_t type) {
    CB_CUDA(d, ncclAllReduce(values, values, count, type, ncclSum, d.nccl, d.comm_stream));
}

inline void start_all_reduce(cb_backend *backend, cb_param *params, size_t count) {
    device &d = device_of(backend);
    size_t floats = 0;
    for (size_t i = 0; i < count; i++)
        floats += padded_size(params[i]);
    make_stream_wait(d, d.comm_stream, d.stream, d.ready);
    all_reduce(d, storage_of(params).buffers[CB_GRADIENT], floats, ncclFloat);
}

inline cb_status finish_all_reduces(cb_backend *backend, cb_error *err) {
    device &d = device_of(backend);
    cb_update_result *so_far = &d.step_totals->result;
    all_reduce(d, &so_far->loss, 1, ncclDouble);
    all_reduce(d, &so_far->hits, sizeof so_far->hits / sizeof(int64_t), ncclInt64);
    make_stream_wait(d, d.stream, d.comm_stream, d.all_reduces_done);
    CB_CUDA(d, cudaEventRecord(d.reduced, d.stream));
    return d.failure[0] ? wait(d, err) : CB_OK;
}

// Once the group is broken, the all-reduces of the abandoned step will never end.
inline void await_ranks(device &d) {
    if (d.nccl && d.comm->is_broken)
        leave(d);
    const time_t start = time(nullptr);
    while (d.nccl && !d.failure[0] && cudaStreamQuery(d.stream) == cudaErrorNotReady) {
        check(d, ncclInProgress, "NCCL");
        is_within_timeout(d, start);
        sleep_briefly();
    }
    if (d.failure[0])
        leave(d);
}

#else

inline cb_status join(cb_backend * /*backend*/, cb_comm * /*comm*/, cb_error *err) {
    return fail(err, CB_FAILED, "%s",
                "all-reduces between GPUs need NCCL, and this corebert was built without it. "
                "Build it again with --with-nccl, or add --device cpu.");
}

constexpr decltype(cb_backend::start_all_reduce) start_all_reduce = nullptr;
constexpr decltype(cb_backend::finish_all_reduces) finish_all_reduces = nullptr;
inline void leave(device & /*d*/) {}
inline void await_ranks(device & /*d*/) {}

#endif

// After the update has been waited for.
inline void measure_traffic(device &d, cb_update_result *result) {
    float milliseconds = 0;
    if (!d.nccl || !CB_CUDA(d, cudaEventElapsedTime(&milliseconds, d.ready, d.reduced)))
        return;
    result->waiting_seconds = milliseconds / 1e3;
    result->summed_bytes = static_cast<double>(d.gradient_count * sizeof(float));
}

} // namespace cb
