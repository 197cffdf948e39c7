// How each task makes examples of a row.
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/example_builder.h"

// For an example's tokens, without the framing.
static size_t room_of(const cb_example_builder *d) {
    return (size_t)(d->how->max_length - cb_framing(d->how->tokenizer, d->records->is_pair));
}

static cb_status tokenize(cb_example_builder *d, size_t row, cb_text text, cb_error *err) {
    const cb_status status = d->how->tokenizer->encode(d->how->tokenizer, text, &d->tokens, err);
    if (status != CB_OK && d->records->path)
        cb_error_set(err, "%s:%zu: %s", d->records->path, d->records->items[row].line,
                     err->message);
    return status;
}

// ---- Whole rows

// The shorter text keeps up to half the room, rounded down, and the longer takes the rest. Of two
// equal texts the second counts as the longer.
static void cut_longest_first(size_t room, size_t *first, size_t *second) {
    size_t *shorter = *first > *second ? second : first;
    size_t *longer = *first > *second ? first : second;
    *shorter = CB_MIN(*shorter, room / 2);
    *longer = room - *shorter;
}

static int compare_marks(const void *a, const void *b) {
    return CB_ORDER(((const cb_mark *)a)->id, ((const cb_mark *)b)->id);
}

// Leaves the marks ascending, each once.
static cb_status mark_classes(cb_example_builder *d, size_t row, cb_error *err) {
    const size_t first = d->mark_count;
    cb_items items = cb_labels_of(d->how->labels, &d->records->items[row]);
    for (cb_text name; cb_items_next(&items, &name);) {
        int id;
        CB_TRY(cb_labels_id(d->how->labels, d->records, row, name, &id, err));
        CB_TRY(cb_example_builder_mark(d, (cb_mark){0, id}, err));
    }
    if (d->mark_count == first)
        return CB_OK;
    qsort(d->marks + first, d->mark_count - first, sizeof *d->marks, compare_marks);
    size_t end = first + 1;
    for (size_t i = end; i < d->mark_count; i++)
        if (d->marks[i].id != d->marks[end - 1].id)
            d->marks[end++] = d->marks[i];
    d->mark_count = end, d->examples[d->count - 1].mark_count = (int32_t)(end - first);
    return CB_OK;
}

// Of a huge text, only so much of the end that is kept is tokenized as fills the room twice over.
// The kept tokens are then far from where it was cut.
static cb_status tokenize_enough(cb_example_builder *d, size_t row, cb_text text, cb_error *err) {
    const size_t before = d->tokens.count;
    for (size_t size = 1 << 16; size < text.size; size *= 4) {
        const size_t skipped = d->how->tokenizer->truncates_left ? text.size - size : 0;
        CB_TRY(tokenize(d, row, (cb_text){text.bytes + skipped, size}, err));
        if (d->tokens.count - before > 2 * room_of(d) + 256)
            return CB_OK;
        d->tokens.count = before;
    }
    return tokenize(d, row, text, err);
}

static cb_status encode_whole(cb_example_builder *d, size_t row, cb_error *err) {
    const cb_record *record = &d->records->items[row];
    CB_TRY(tokenize_enough(d, row, record->first, err));
    cb_segment first = {0, d->tokens.count};
    if (d->records->is_pair)
        CB_TRY(tokenize_enough(d, row, record->second, err));
    cb_segment second = {first.count, d->tokens.count - first.count};
    if (d->tokens.count > room_of(d)) {
        cut_longest_first(room_of(d), &first.count, &second.count);
        d->truncated++;
    }
    if (d->how->tokenizer->truncates_left)
        first.first = second.first - first.count, second.first = d->tokens.count - second.count;
    CB_TRY(cb_example_builder_add(d, row, first, second, err));
    if (d->how->labelling == CB_UNLABELLED)
        return CB_OK;
    if (d->how->labels->task == CB_TASK_MULTILABEL)
        return mark_classes(d, row, err);
    return cb_labels_target(d->how->labels, d->records, row, &d->examples[d->count - 1].target,
                            err);
}

// ---- Tags

// Each of its tokens stands for the whole word.
static cb_status tokenize_word(cb_example_builder *d, size_t row, cb_range range, int32_t word,
                               bool needs_token, cb_error *err) {
    cb_tokens *tokens = &d->tokens;
    const size_t first = tokens->count;
    CB_TRY(tokenize(d, row, cb_text_part(d->records->items[row].first, range), err));
    if (tokens->count == first && needs_token)
        CB_TRY(cb_tokens_add(tokens, (cb_token){.id = d->how->tokenizer->unknown_id}, err));
    for (size_t i = first; i < tokens->count; i++)
        tokens->items[i] = (cb_token){tokens->items[i].id, word, range.begin, range.end};
    return CB_OK;
}

// A word of which the tokenizer leaves nothing still has a tag, so it is read as unknown.
static cb_status tokenize_words(cb_example_builder *d, size_t row, cb_error *err) {
    const cb_text text = d->records->items[row].first;
    const bool needs_token = text.size > 0 || d->how->labelling == CB_LABELLED;
    int32_t word = 0;
    for (size_t begin = 0, end = 0; begin <= text.size; begin = ++end, word++) {
        while (end < text.size && text.bytes[end] != '\n')
            end++;
        CB_TRY(tokenize_word(d, row, (cb_range){(uint32_t)begin, (uint32_t)end}, word, needs_token,
                             err));
    }
    return CB_OK;
}

static cb_status tokenize_as_trained(cb_example_builder *d, size_t row, cb_error *err) {
    cb_words words = {&d->how->labels->word_rules, .text = d->records->items[row].first};
    cb_range range;
    for (int32_t word = 0; cb_words_next(&words, &range); word++)
        CB_TRY(tokenize_word(d, row, range, word, false, err));
    return CB_OK;
}

static size_t end_of_word(const cb_tokens *tokens, size_t first) {
    size_t end = first + 1;
    while (end < tokens->count && tokens->items[end].word == tokens->items[first].word)
        end++;
    return end;
}

static cb_status tokenize_prose(cb_example_builder *d, size_t row, cb_error *err) {
    CB_TRY(tokenize(d, row, d->records->items[row].first, err));
    for (size_t first = 0, end; first < d->tokens.count; first = end) {
        end = end_of_word(&d->tokens, first);
        d->tokens.items[first].end =
            CB_MAX(d->tokens.items[end - 1].end, d->tokens.items[first].end);
    }
    return CB_OK;
}

// A long text goes on in the next window, from the first word that did not fit.
static cb_status encode_sentence(cb_example_builder *d, size_t row, cb_error *err) {
    const cb_tokens *tokens = &d->tokens;
    const size_t room = room_of(d);
    cb_items tags = cb_labels_of(d->how->labels, &d->records->items[row]);
    CB_TRY(d->records->task == CB_TASK_TAG  ? tokenize_words(d, row, err)
           : d->how->labels->has_word_rules ? tokenize_as_trained(d, row, err)
                                            : tokenize_prose(d, row, err));
    bool is_cut = false;
    size_t first = 0;
    do {
        size_t end = tokens->count > 0 ? end_of_word(tokens, first) : 0;
        while (end < tokens->count && end_of_word(tokens, end) - first <= room)
            end = end_of_word(tokens, end);
        is_cut |= end - first > room;
        CB_TRY(cb_example_builder_add(d, row, (cb_segment){first, CB_MIN(end - first, room)},
                                      (cb_segment){0}, err));
        for (size_t word = first; word < end; word = end_of_word(tokens, word)) {
            cb_text name;
            int id = 0;
            const cb_range range = {tokens->items[word].begin, tokens->items[word].end};
            if (d->records->task != CB_TASK_TAG &&
                cb_cell_is_blank(cb_text_part(d->records->items[row].first, range)))
                continue; // byte-level tokenizers make words of spaces
            if (d->how->labelling == CB_LABELLED && cb_items_next(&tags, &name))
                CB_TRY(cb_labels_id(d->how->labels, d->records, row, name, &id, err));
            CB_TRY(cb_example_builder_mark(d, (cb_mark){(int32_t)(1 + word - first), id}, err));
        }
        first = end;
    } while (first < tokens->count);
    d->truncated += is_cut;
    return CB_OK;
}

// ---- Answers

// A window without the whole answer points at its opening token.
static cb_status mark_answer(cb_example_builder *d, cb_range answer, cb_segment context,
                             cb_error *err) {
    const cb_token *tokens = d->tokens.items + context.first;
    int32_t start = 0, end = 0;
    if (answer.end > 0 && context.count > 0 && tokens[0].begin <= answer.begin &&
        tokens[context.count - 1].end >= answer.end) {
        end = (int32_t)context.count - 1;
        while (start < end && tokens[start + 1].begin <= answer.begin)
            start++;
        while (end > start && tokens[end - 1].end >= answer.end)
            end--;
        start += d->windows[d->count - 1].text_start, end += d->windows[d->count - 1].text_start;
    }
    CB_TRY(cb_example_builder_mark(d, (cb_mark){start, 0}, err));
    return cb_example_builder_mark(d, (cb_mark){end, 1}, err);
}

// Each window has the question, and shares `stride` tokens of the context with the one before. A
// question is cut where it would leave the windows next to nothing to advance by.
static cb_status encode_question(cb_example_builder *d, size_t row, cb_error *err) {
    const cb_record *record = &d->records->items[row];
    const size_t stride = (size_t)d->how->stride, spare = room_of(d) - stride;
    const cb_text trimmed = cb_text_trim(record->first);
    CB_TRY(tokenize(d, row,
                    (cb_text){trimmed.bytes,
                              record->first.size - (size_t)(trimmed.bytes - record->first.bytes)},
                    err));
    const size_t asked = d->tokens.count;
    CB_TRY(tokenize(d, row, record->second, err));
    CB_TRY(CB_RESERVE(d->tokens.items, d->tokens.capacity, 1, err));
    const bool fits = d->tokens.count <= room_of(d);
    const cb_segment question = {0, fits ? asked : CB_MIN(asked, spare - CB_CEIL_DIV(spare, 8))};
    d->truncated += question.count < asked;
    for (cb_segment context = {asked, 0};; context.first += context.count - stride) {
        context.count = CB_MIN(room_of(d) - question.count, d->tokens.count - context.first);
        CB_TRY(cb_example_builder_add(d, row, question, context, err));
        if (d->how->labelling == CB_LABELLED)
            CB_TRY(mark_answer(d, record->answer, context, err));
        if (context.first + context.count == d->tokens.count)
            return CB_OK;
    }
}

cb_status cb_featurize_row(cb_example_builder *d, size_t row, cb_error *err) {
    const cb_task_kind task = d->how->labels->task;
    d->tokens.count = 0;
    if (!cb_has_windows(task))
        return encode_whole(d, row, err);
    CB_TRY(task == CB_TASK_TAG ? encode_sentence(d, row, err) : encode_question(d, row, err));
    d->windows[d->count - 1].is_last = true;
    return CB_OK;
}
