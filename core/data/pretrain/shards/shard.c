#include "core/data/pretrain/shards/shard.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "core/io/file.h"

cb_status cb_shard_damaged(const cb_shard *shard, cb_error *err, const char *format, ...) {
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return CB_FAIL(err, CB_BAD_INPUT, "%s: %s. Copy or prepare the shard again.", shard->path,
                   cause);
}

cb_status cb_shard_open_checked(cb_shard *shard, cb_error *err) {
    uint64_t hash;
    if (shard->checksum.text[0]) {
        CB_TRY(cb_file_hash(shard->path, &hash, err));
        if (strcmp(cb_checksum_of(hash).text, shard->checksum.text) != 0)
            return cb_shard_damaged(
                shard, err,
                "its checksum is not the manifest's, so it has changed or is cut short");
    }
    return shard->format->open(shard, err);
}

void cb_shard_close(cb_shard *shard) {
    if (shard->reader)
        shard->format->close(shard->reader);
    shard->reader = NULL;
}

cb_status cb_shard_check_length(const cb_shard *shard, size_t row, size_t length,
                                cb_example_buffer buffers, cb_error *err) {
    if (length > (size_t)buffers.size)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: row %zu has %zu tokens, but the model holds only %d. Choose a model "
                       "with more positions, or prepare shorter rows.",
                       shard->path, row, length, buffers.size);
    return CB_OK;
}

#define FAULT(fault, format, ...)                                                                  \
    (cb_error_set(err, "%s: row %zu " format ".", shard->path, row, __VA_ARGS__), (fault))

cb_row_fault cb_shard_check_row(const cb_shard *shard, size_t row, const cb_example *e,
                                int32_t vocabulary, cb_error *err) {
    if (e->length == 0)
        return FAULT(CB_BAD_IDS, "has %d tokens", e->length);
    for (int i = 0; i < e->length; i++)
        if (e->ids[i] < 0 || e->ids[i] >= vocabulary)
            return FAULT(CB_BAD_IDS, "has the id %d, where the vocabulary has %d tokens", e->ids[i],
                         vocabulary);
    if (shard->has_pairs ? e->target != 0 && e->target != 1 : !isnan(e->target))
        return FAULT(CB_BAD_IDS, "has %g as its pair's label", e->target);
    if (shard->is_masked && e->mark_count == 0)
        return FAULT(CB_BAD_MASKS, "has %d masked positions", e->mark_count);
    for (const cb_mark *m = e->marks; m < e->marks + e->mark_count; m++) {
        if (m->position < 1 || m->position >= e->length)
            return FAULT(CB_BAD_MASKS, "masks position %d of its %d tokens", m->position,
                         e->length);
        if (m > e->marks && m->position == m[-1].position)
            return FAULT(CB_BAD_MASKS, "masks position %d twice", m->position);
        if (m->id == 0)
            return FAULT(CB_BAD_MASKS, "has no answer for position %d", m->position);
        if (m->id < 0 || m->id >= vocabulary)
            return FAULT(CB_BAD_IDS, "hides the id %d, where the vocabulary has %d tokens", m->id,
                         vocabulary);
    }
    return CB_VALID_ROW;
}

uint64_t cb_row_hash(const cb_example *row) {
    const uint64_t shape =
        (uint64_t)row->first_length << 2 | (isnan(row->target) ? 2 : row->target != 0);
    const uint64_t hash = cb_hash(shape, row->ids, row->length * sizeof *row->ids);
    return row->mark_count ? cb_hash(hash, row->marks, row->mark_count * sizeof *row->marks) : hash;
}
