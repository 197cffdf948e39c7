#include "core/train/split_file.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/io/json.h"
#include "core/train/run_folder.h"

enum { FORMAT_VERSION = 1, KEY_DIGITS = sizeof(cb_checksum) - 1 };

static cb_checksum checksum_of(const cb_records *records) {
    uint64_t sum = 0;
    for (size_t i = 0; i < records->count; i++) {
        const uint64_t key = cb_record_key(&records->items[i]);
        sum = cb_hash(sum, &key, sizeof key);
    }
    return cb_checksum_of(sum);
}

// Lists are kept in strings, which take a tenth of the memory that arrays would.
static cb_status describe_part(json_t *parts, cb_data_part part, const cb_records *records,
                               cb_error *err) {
    char path[CB_PATH_SIZE];
    cb_path_absolute(path, records->path);
    const cb_checksum sum = checksum_of(records);
    cb_buffer rows = {0};
    cb_status status = CB_OK;
    for (size_t i = 0; records->is_selection && i < records->count && status == CB_OK; i++)
        status = cb_buffer_printf(&rows, err, "%s%zu", i ? " " : "", records->items[i].row + 1);
    json_object_set_new(parts, CB_PART_NAMES[part],
                        json_pack("{s:o, s:I, s:s, s:s*}", "file", cb_json_string(path), "count",
                                  (json_int_t)records->count, "checksum", sum.text, "rows",
                                  rows.bytes));
    cb_buffer_free(&rows);
    return status;
}

static cb_status describe(json_t *split, const cb_records *records, const cb_keys *keys,
                          cb_buffer *trained, cb_error *err) {
    for (int part = 0; part < CB_PARTS; part++)
        if (records[part].count > 0)
            CB_TRY(describe_part(json_object_get(split, "parts"), part, &records[part], err));
    for (size_t i = 0; i < keys->count; i = cb_keys_group_end(keys, i))
        CB_TRY(cb_buffer_append(trained, cb_checksum_of(keys->items[i].key).text, KEY_DIGITS, err));
    json_object_set_new(split, "trained", json_string(trained->bytes));
    return CB_OK;
}

static json_t *describe_layout(const cb_layout *layout) {
    const cb_dialect *d = &layout->dialect;
    return json_pack("{s:s?, s:i, s:i, s:i, s:i, s:I, s:i}", "encoding", d->encoding, "delimiter",
                     d->delimiter, "quoted", d->quoted, "quote", d->quote, "header", d->header,
                     "skipped_lines", (json_int_t)d->skipped_lines, "decimal_mark",
                     layout->decimal_mark);
}

static json_int_t given_or(json_int_t given, const json_t *layout, const char *key,
                           json_int_t most) {
    const json_int_t stored = cb_integer_at(layout, key);
    return given == 0 && stored > 0 && stored <= most ? stored : given;
}

void cb_split_file_recall(const json_t *split, cb_layout *layout) {
    const json_t *stored = json_object_get(split, "layout");
    cb_dialect *d = &layout->dialect;
    d->encoding = d->encoding ? d->encoding : cb_string_at(stored, "encoding");
    d->delimiter = (char)given_or(d->delimiter, stored, "delimiter", '~');
    d->quoted = (cb_choice)given_or(d->quoted, stored, "quoted", CB_NO);
    d->quote = (char)given_or(d->quote, stored, "quote", '~');
    d->header = (cb_choice)given_or(d->header, stored, "header", CB_NO);
    d->skipped_lines =
        (size_t)given_or((json_int_t)d->skipped_lines, stored, "skipped_lines", INT32_MAX);
    layout->decimal_mark = (char)given_or(layout->decimal_mark, stored, "decimal_mark", '~');
}

cb_status cb_split_file_write(const char *run, const cb_records *records, const cb_layout *layout,
                              const cb_keys *train_keys, cb_error *err) {
    char path[CB_PATH_SIZE];
    CB_TRY(cb_path_join(path, run, CB_SPLIT_FILE, err));
    json_t *split = json_pack("{s:i, s:o, s:{}}", "format_version", FORMAT_VERSION, "layout",
                              describe_layout(layout), "parts");
    cb_buffer trained = {0};
    cb_status status = describe(split, records, train_keys, &trained, err);
    if (status == CB_OK)
        status = cb_json_write(path, split, err);
    cb_buffer_free(&trained);
    json_decref(split);
    return status;
}

cb_status cb_split_file_read(const char *run, json_t **split, cb_error *err) {
    return cb_json_read_versioned(run, CB_SPLIT_FILE, FORMAT_VERSION, split, err);
}

static const char *string_of(const json_t *split, cb_data_part part, const char *key) {
    const json_t *entry = json_object_get(json_object_get(split, "parts"), CB_PART_NAMES[part]);
    return cb_string_at(entry, key);
}

const char *cb_split_file_source(const json_t *split, cb_data_part part) {
    return string_of(split, part, "file");
}

cb_status cb_split_file_select(const json_t *split, cb_data_part part, cb_records *records,
                               cb_error *err) {
    const char *rows = string_of(split, part, "rows"), *stored = string_of(split, part, "checksum");
    if (rows) {
        size_t kept = 0;
        char *rest;
        unsigned long long wanted = strtoull(rows, &rest, 10);
        for (size_t i = 0; i < records->count; i++) {
            if (records->items[i].row + 1 != wanted)
                continue;
            records->items[kept++] = records->items[i];
            wanted = strtoull(rest, &rest, 10);
        }
        records->count = kept;
    }
    if (records->count == 0 || !stored || strcmp(stored, checksum_of(records).text) != 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: its texts are not those that the run's %s part had. Give --data the "
                       "file as it was, or leave out --part to score all of this one.",
                       records->path, CB_PART_NAMES[part]);
    return CB_OK;
}

cb_status cb_split_file_trained(const json_t *split, cb_keys *keys, cb_error *err) {
    const json_t *trained = json_object_get(split, "trained");
    const size_t count = json_string_length(trained) / KEY_DIGITS;
    CB_TRY(CB_NEW(keys->items, count, err));
    for (keys->count = 0; keys->count < count; keys->count++) {
        cb_checksum digits = {""};
        memcpy(digits.text, json_string_value(trained) + keys->count * KEY_DIGITS, KEY_DIGITS);
        keys->items[keys->count].key = strtoull(digits.text, NULL, 16);
    }
    return CB_OK;
}
