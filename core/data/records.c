#include "core/data/records.h"

#include <stdlib.h>

#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/columns.h"
#include "core/data/names.h"

// The layout with what it leaves open taken from its GLUE task. A file in another shape gets only
// the task's columns, as remembered ones, and `glue` is cleared.
static cb_layout with_glue(cb_layout layout, cb_text content) {
    const cb_glue_task *task = layout.glue;
    const cb_glue_shape shape = cb_glue_recognise(task, content);
    if (!layout.remembered_text)
        layout.remembered_text = task->text;
    if (!layout.remembered_label)
        layout.remembered_label = task->label;
    if (shape == CB_GLUE_FOREIGN) {
        layout.glue = NULL;
        return layout;
    }
    cb_dialect *dialect = &layout.dialect;
    if (dialect->delimiter == 0)
        dialect->delimiter = '\t';
    if (dialect->quoted == CB_DETECT)
        dialect->quoted = CB_NO;
    if (dialect->header == CB_DETECT)
        dialect->header = shape == CB_GLUE_HEADED ? CB_YES : CB_NO;
    if (shape == CB_GLUE_HEADERLESS) {
        layout.text = layout.text ? layout.text : layout.remembered_text;
        layout.label = layout.label ? layout.label : layout.remembered_label;
    }
    return layout;
}

static cb_status split_table(cb_table *table, const cb_layout *layout, cb_labelling labelling,
                             const cb_sink *sink, cb_error *err) {
    const char *text = layout->text ? layout->text : layout->remembered_text;
    const char *label = layout->label ? layout->label : layout->remembered_label;
    char names[1024] = "";
    cb_string_append(names, sizeof names, "%s,%s", text ? text : "", label ? label : "");
    const bool is_pair = text && cb_cell_holds(cb_text_of(text), ',');
    const cb_table_hints hints = {.dialect = layout->dialect,
                                  .names = names,
                                  .may_be_lines = labelling == CB_UNLABELLED && !is_pair,
                                  .pads_short_rows = layout->glue && layout->glue->has_broken_rows};
    return cb_table_split(table, &hints, sink, err);
}

// Appends the row's second and further texts to `joined`, and gives only their size, since the
// buffer may still move.
static cb_status join_texts(cb_records *records, size_t row, const cb_columns *text, size_t *size,
                            cb_error *err) {
    cb_buffer *joined = &records->joined;
    const size_t start = joined->size;
    for (size_t i = 1; i < text->count; i++) {
        const cb_text cell = cb_table_cell(&records->table, row, text->at[i]);
        if (cell.size > 0 && joined->size > start)
            CB_TRY(cb_buffer_append(joined, " ", 1, err));
        CB_TRY(cb_buffer_append(joined, cell.bytes, cell.size, err));
    }
    *size = joined->size - start;
    return CB_OK;
}

static void point_at_joined(cb_records *records) {
    const char *next = records->joined.bytes;
    for (size_t i = 0; i < records->count; i++) {
        records->items[i].second.bytes = next;
        next += records->items[i].second.size;
    }
}

static cb_status gather(cb_records *records, const cb_selection *columns, const cb_sink *sink,
                        cb_error *err) {
    const cb_table *table = &records->table;
    const cb_columns *text = &columns->text, *label = &columns->label;
    size_t first_skipped = 0;
    CB_TRY(CB_NEW(records->items, table->rows, err));
    for (size_t row = 0; row < table->rows; row++) {
        cb_record record = {cb_table_cell(table, row, text->at[0]), cb_text_of(""), cb_text_of(""),
                            table->lines[row]};
        if (label->count > 0)
            record.label = cb_cell_trim(cb_table_cell(table, row, label->at[0]));
        if (label->count > 0 && record.label.size == 0) {
            if (records->skipped++ == 0)
                first_skipped = record.line;
            continue;
        }
        if (text->count == 2)
            record.second = cb_table_cell(table, row, text->at[1]);
        else if (text->count > 2)
            CB_TRY(join_texts(records, row, text, &record.second.size, err));
        records->items[records->count++] = record;
    }
    if (text->count > 2)
        point_at_joined(records);
    if (records->skipped > 0)
        cb_say(sink, CB_WARNING, "%s: skipping %zu row%s with no label, from line %zu on.",
               records->path, records->skipped, records->skipped == 1 ? "" : "s", first_skipped);
    return CB_OK;
}

static void report_totals(const cb_table *table, const cb_sink *sink) {
    const size_t last = table->rows - 1;
    if (cb_name_is_listed(cb_table_cell(table, last, 0), "total,totals,grand total,sum,average"))
        cb_say(sink, CB_WARNING, "%s:%zu: this looks like a row of totals; if it is, remove it.",
               table->path, table->lines[last]);
}

static cb_status check_labelled(const cb_records *records, const cb_sink *sink, cb_error *err) {
    if (records->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no row has a label in column '%s'. Fill it in, or name another column "
                       "with --label.",
                       records->path, records->label);
    size_t empty = 0, incomplete = 0, first_line = 0;
    for (const cb_record *r = records->items; r < records->items + records->count; r++) {
        const bool lacks_first = cb_cell_is_blank(r->first);
        const bool lacks_second = cb_cell_is_blank(r->second);
        empty += lacks_first && lacks_second;
        if ((lacks_first || (lacks_second && records->is_pair)) && incomplete++ == 0)
            first_line = r->line;
    }
    if (empty == records->count)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no labelled row has any text in '%s'. Name another column with --text.",
                       records->path, records->text);
    if (incomplete > 0)
        cb_say(sink, CB_WARNING, "%s: keeping %zu row%s with an empty text, from line %zu on.",
               records->path, incomplete, incomplete == 1 ? "" : "s", first_line);
    report_totals(&records->table, sink);
    return CB_OK;
}

cb_status cb_records_read(cb_records *records, const char *path, const cb_layout *layout,
                          cb_labelling labelling, const cb_sink *sink, cb_error *err) {
    *records = (cb_records){.path = path};
    cb_table *table = &records->table;
    CB_TRY(cb_table_load(table, path, err));
    const cb_text content = {table->content.bytes, table->content.size};
    const cb_layout whole = layout->glue ? with_glue(*layout, content) : *layout;
    CB_TRY(split_table(table, &whole, labelling, sink, err));
    if (table->rows == 0 && labelling == CB_LABELLED)
        return CB_FAIL(err, CB_BAD_INPUT, "%s: there is a header but no rows. Add some below it.",
                       path);
    cb_selection columns;
    CB_TRY(cb_columns_choose(table, &whole, labelling, &columns, sink, err));
    CB_TRY(cb_columns_spell(table, &columns.text, &records->text, err));
    CB_TRY(cb_columns_spell(table, &columns.label, &records->label, err));
    records->is_pair = columns.text.count > 1;
    CB_TRY(gather(records, &columns, sink, err));
    return labelling == CB_LABELLED ? check_labelled(records, sink, err) : CB_OK;
}

void cb_records_free(cb_records *records) {
    free(records->items);
    free(records->text);
    free(records->label);
    cb_table_free(&records->table);
    cb_buffer_free(&records->joined);
    *records = (cb_records){0};
}
