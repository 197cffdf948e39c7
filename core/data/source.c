#include "core/data/source.h"

#include <stdlib.h>

#include "core/base/memory.h"

cb_status cb_batch_start(cb_batch *batch, cb_source source, size_t capacity, cb_error *err) {
    *batch = (cb_batch){.source = source, .buffers.size = source.needs_buffer ? source.longest : 0};
    CB_TRY(CB_NEW(batch->buffers.ids, capacity * batch->buffers.size, err));
    CB_TRY(CB_NEW(batch->buffers.marks, capacity * batch->buffers.size, err));
    return CB_NEW(batch->examples, capacity, err);
}

cb_status cb_batch_fetch(cb_batch *batch, int index, size_t row, int64_t epoch, cb_error *err) {
    const size_t offset = (size_t)index * batch->buffers.size;
    const cb_example_buffer buffer = {batch->buffers.ids + offset, batch->buffers.marks + offset,
                                      batch->buffers.size};
    return batch->source.fetch(batch->source.context, row, epoch, buffer, &batch->examples[index],
                               err);
}

void cb_batch_free(cb_batch *batch) {
    free(batch->examples);
    free(batch->buffers.ids);
    free(batch->buffers.marks);
    *batch = (cb_batch){0};
}
