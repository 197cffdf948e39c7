#include "core/data/annotations.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/memory.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/names.h"
#include "core/io/path.h"

static bool starts_like_a_table(cb_text text) {
    cb_scanner lines = cb_scanner_start(cb_text_trim(text));
    const cb_text first = cb_scan_line(&lines);
    return cb_text_starts_with(first, cb_text_of("{\"")) ||
           cb_text_starts_with(first, cb_text_of("[{")) ||
           cb_text_starts_with(cb_text_trim(cb_scan_line(&lines)), cb_text_of("{"));
}

// Words without tags look just like lines of text, so there the file's ending decides.
static bool is_conll(const cb_table *table, const cb_layout *layout, cb_labelling labelling) {
    const cb_text text = cb_buffer_text(&table->reader.text);
    const cb_text ending = cb_path_unzipped_ending(table->path);
    if ((layout->label_type != CB_LABEL_DETECT && layout->label_type != CB_LABEL_TAGS) ||
        layout->glue || !strchr("\t ", layout->dialect.delimiter) ||
        cb_name_is_listed(ending, "csv,json,jsonl"))
        return false;
    const cb_conll_look look = cb_conll_recognise(text);
    return look == CB_CONLL_WITH_ENTITIES || cb_name_is_listed(ending, CB_CONLL_ENDINGS) ||
           (look == CB_MAYBE_CONLL && layout->label_type == CB_LABEL_TAGS &&
            labelling == CB_LABELLED && !starts_like_a_table(text));
}

cb_status cb_annotations_read(cb_records *records, cb_layout *layout, cb_labelling labelling,
                              cb_error *err) {
    cb_table *table = &records->table;
    const cb_buffer *text = &table->reader.text;
    const bool is_squad =
        (layout->label_type == CB_LABEL_DETECT || layout->label_type == CB_LABEL_SPAN) &&
        cb_squad_recognise(cb_buffer_text(text));
    if (!is_squad && !is_conll(table, layout, labelling))
        return CB_OK;
    layout->label_type = is_squad ? CB_LABEL_SPAN : CB_LABEL_TAGS;
    CB_TRY(cb_text_reader_read_all(&table->reader, CB_LARGEST_TABLE, err));
    CB_TRY((is_squad ? cb_squad_read : cb_conll_read)(&records->annotated, cb_buffer_text(text),
                                                      table->path, err));
    return cb_annotated_fill_table(&records->annotated, table, labelling == CB_UNLABELLED, err);
}

cb_status cb_store_append(cb_record_store *store, cb_text *text, cb_text more, cb_error *err) {
    text->size += more.size;
    return cb_buffer_append(&store->bytes, more.bytes, more.size, err);
}

cb_status cb_store_add_item(cb_record_store *store, cb_text *text, cb_ranges *list, cb_text item,
                            cb_error *err) {
    CB_TRY(CB_RESERVE(store->ranges, store->capacity, store->count + 1, err));
    store->ranges[store->count++] =
        (cb_range){(uint32_t)text->size, (uint32_t)(text->size + item.size)};
    list->count++;
    return cb_store_append(store, text, item, err);
}

void cb_store_free(cb_record_store *store) {
    cb_buffer_free(&store->bytes);
    free(store->ranges);
}

cb_columns cb_annotations_usual(const cb_table *table, const char *names) {
    for (cb_text rest = cb_text_of(names), name; table->names && cb_list_next(&rest, &name);)
        for (size_t i = 0; i < table->columns; i++)
            if (cb_cell_same_name(name, cb_cell_trim(table->names[i])))
                return (cb_columns){{i}, 1};
    return (cb_columns){0};
}

cb_status cb_annotations_find(const cb_table *table, const char *flag, const char *given,
                              const char *remembered, const char *usual, cb_columns *columns,
                              cb_error *err) {
    cb_error absent;
    if (given)
        return cb_columns_find(table, given, flag, columns, err);
    if (!remembered || cb_columns_find(table, remembered, flag, columns, &absent) != CB_OK)
        *columns = cb_annotations_usual(table, usual);
    return CB_OK;
}

// Takes what follows a backslash off the text, and gives its character.
static int32_t take_escape(cb_text *rest) {
    const char kind = *rest->bytes, *simple = strchr("ntr", kind);
    const size_t digits = kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    char hex[9] = "";
    memcpy(hex, rest->bytes + 1, digits < rest->size ? digits : 0);
    *rest = (cb_text){rest->bytes + 1 + strlen(hex), rest->size - 1 - strlen(hex)};
    const unsigned long code = strtoul(hex, NULL, 16);
    if (digits > 0)
        return code > 0 && code <= 0x10ffff && utf8proc_codepoint_valid((int32_t)code)
                   ? (int32_t)code
                   : 0xfffd;
    return !simple ? (unsigned char)kind : kind == 'n' ? '\n' : kind == 't' ? '\t' : '\r';
}

// Takes an item off the text: in quotes, or up to a comma or a space.
static cb_status take_item(cb_text *rest, cb_buffer *item, cb_error *err) {
    const bool is_quoted = *rest->bytes == '\'' || *rest->bytes == '"';
    const char quote[] = {*rest->bytes, '\0'}, *stops = is_quoted ? quote : ", \n]";
    item->size = 0;
    for (*rest = (cb_text){rest->bytes + is_quoted, rest->size - is_quoted};
         rest->size > 0 && !strchr(stops, *rest->bytes);) {
        utf8proc_uint8_t bytes[4] = {(utf8proc_uint8_t)*rest->bytes};
        *rest = (cb_text){rest->bytes + 1, rest->size - 1};
        const bool escapes = bytes[0] == '\\' && rest->size > 0 && isascii(*rest->bytes);
        CB_TRY(cb_buffer_append(
            item, bytes, escapes ? (size_t)utf8proc_encode_char(take_escape(rest), bytes) : 1,
            err));
    }
    if (is_quoted && rest->size > 0)
        *rest = (cb_text){rest->bytes + 1, rest->size - 1};
    return CB_OK;
}

json_t *cb_annotations_python_list(cb_text rest) {
    json_t *list = json_array();
    cb_buffer item = {0};
    cb_error ignored; // without memory the item is null, which is refused
    for (rest = (cb_text){rest.bytes + 1, rest.size - 1}; rest.size > 0 && *rest.bytes != ']';) {
        if (strchr(", \n", *rest.bytes))
            rest = (cb_text){rest.bytes + 1, rest.size - 1};
        else
            json_array_append_new(list, take_item(&rest, &item, &ignored) == CB_OK
                                            ? cb_json_text(cb_buffer_text(&item))
                                            : json_null());
    }
    cb_buffer_free(&item);
    return list;
}

json_t *cb_annotations_list(cb_text cell) {
    cell = cb_cell_trim(cell);
    if (!cb_text_starts_with(cell, cb_text_of("[")))
        return NULL;
    json_t *list = json_loadb(cell.bytes, cell.size, 0, NULL);
    return list || !cb_cell_is_list(cell) ? list : cb_annotations_python_list(cell);
}

json_t *cb_annotations_list_at(const cb_records *records, size_t row, size_t column) {
    json_t *value =
        records->annotated.count > 0 ? cb_annotated_value(&records->annotated, row, column) : NULL;
    if (json_is_array(value))
        return value;
    json_decref(value);
    return cb_annotations_list(cb_table_cell(&records->table, row, column));
}

const char *cb_annotations_item(const json_t *value, cb_json_excerpt *number) {
    if (!json_is_number(value))
        return json_string_value(value);
    *number = cb_json_format(value);
    return number->text;
}

cb_text cb_annotations_sample(const cb_table *table, const cb_columns *columns) {
    for (size_t row = 0; row < table->rows && columns->count == 1; row++)
        if (!cb_cell_is_blank(cb_table_cell(table, row, columns->at[0])))
            return cb_cell_trim(cb_table_cell(table, row, columns->at[0]));
    return cb_text_of("");
}
