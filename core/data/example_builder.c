#include "core/data/example_builder.h"

#include <math.h>
#include <stdlib.h>

#include "core/base/memory.h"

int cb_framing(const cb_tokenizer *tokenizer, bool is_pair) {
    return is_pair ? 3 + tokenizer->doubles_close : 2;
}

static void put(cb_example_builder *d, int32_t id, cb_range range) {
    if (d->ranges)
        d->ranges[d->id_count] = range;
    d->ids[d->id_count++] = id;
}

static void put_segment(cb_example_builder *d, cb_segment segment) {
    for (size_t i = segment.first; i < segment.first + segment.count; i++) {
        const cb_token t = d->tokens.items[i];
        put(d, t.id, (cb_range){t.begin, t.end});
    }
    put(d, d->how->tokenizer->close_id, (cb_range){0});
}

cb_status cb_example_builder_add(cb_example_builder *d, size_t row, cb_segment first,
                                 cb_segment second, cb_error *err) {
    const cb_tokenizer *tokenizer = d->how->tokenizer;
    const bool is_pair = d->records->is_pair;
    const int32_t length = (int32_t)(first.count + second.count) + cb_framing(tokenizer, is_pair);
    CB_TRY(CB_RESERVE(d->examples, d->capacity.examples, d->count + 1, err));
    CB_TRY(CB_RESERVE(d->ids, d->capacity.ids, d->id_count + length, err));
    if (cb_has_windows(d->how->labels->task)) {
        CB_TRY(CB_RESERVE(d->windows, d->capacity.windows, d->count + 1, err));
        CB_TRY(CB_RESERVE(d->ranges, d->capacity.ranges, d->id_count + length, err));
        d->windows[d->count] =
            (cb_window){&d->records->items[row],
                        .text_start = is_pair ? length - 1 - (int32_t)second.count : 1};
    }
    d->examples[d->count++] =
        (cb_example){.length = length,
                     .first_length = tokenizer->lacks_segments ? length : (int32_t)first.count + 2,
                     .target = NAN};
    put(d, tokenizer->open_id, (cb_range){0});
    put_segment(d, first);
    if (is_pair && tokenizer->doubles_close)
        put(d, tokenizer->close_id, (cb_range){0});
    if (is_pair)
        put_segment(d, second);
    return CB_OK;
}

cb_status cb_example_builder_mark(cb_example_builder *d, cb_mark mark, cb_error *err) {
    CB_TRY(CB_RESERVE(d->marks, d->capacity.marks, d->mark_count + 1, err));
    d->marks[d->mark_count++] = mark;
    d->examples[d->count - 1].mark_count++;
    return CB_OK;
}

void cb_example_builder_free(cb_example_builder *d) {
    free(d->tokens.items);
    free(d->examples);
    free(d->windows);
    free(d->ids);
    free(d->ranges);
    free(d->marks);
}
