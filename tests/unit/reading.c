// However a table is saved, training reads its texts whole and prediction reads the same in
// windows.
#include <stdio.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/random.h"
#include "core/data/records.h"
#include "tests/support/unit.h"

enum { FILES = 500, LONG_FILES = 10, LONG_ROWS = 9000, TEXT_SIZE = 96 };

typedef enum { MINIMAL, ALL, NON_NUMERIC, BACKSLASHES, JSON_LINES, STYLES } quoting;
typedef enum { ID, TEXT, LABEL } column;

typedef struct {
    uint64_t seed;
    quoting quoting;
    const char *delimiter, *line_end, *const *names; // no names for no header
    const column *order;
    size_t columns, rows, first_odd_row; // above it, no text needs quotes
} table_file;

static size_t draw(uint64_t *seed, size_t count) {
    return cb_mix64(++*seed) % count;
}
#define DRAW(seed, array) ((array)[draw((seed), CB_COUNT(array))])

static table_file draw_file(uint64_t seed, size_t rows) {
    static const char *const delimiters[] = {",", "\t", ";", "|"}, *const ends[] = {"\n", "\r\n",
                                                                                    "\r"};
    static const char *const names[][3] = {{"id", "text", "label"}, {"user_id", "Review", "Class"}};
    static const struct {
        size_t count;
        column order[3];
    } layouts[] = {{1, {TEXT}},     {2, {TEXT, LABEL}},     {2, {LABEL, TEXT}},
                   {2, {TEXT, ID}}, {3, {ID, TEXT, LABEL}}, {3, {TEXT, LABEL, ID}}};
    table_file f = {.seed = seed << 32, .rows = rows};
    const size_t layout = draw(&f.seed, CB_COUNT(layouts));
    f.columns = layouts[layout].count, f.order = layouts[layout].order;
    f.quoting = draw(&f.seed, STYLES);
    f.delimiter = f.columns > 1 ? DRAW(&f.seed, delimiters) : ",";
    f.line_end = ends[draw(&f.seed, f.quoting == JSON_LINES ? 2 : 3)];
    f.names = f.quoting == JSON_LINES || draw(&f.seed, 3) ? DRAW(&f.seed, names) : NULL;
    f.first_odd_row = draw(&f.seed, 2) ? 0 : draw(&f.seed, rows);
    return f;
}

static void spell_cell(const table_file *f, size_t row, column kind, char cell[static TEXT_SIZE]) {
    static const char *const words[] = {"soup", "was", "café", "good", "it's", "42", "很好"};
    static const char *const odd[] = {", ", "; ", " | ", " \"so\" ", " 5\" ", "\t", ".\n"};
    uint64_t seed = f->seed + 64 * row;
    snprintf(cell, TEXT_SIZE,
             kind == ID      ? "%zu"
             : kind == LABEL ? "class%zu"
                             : "text %zu",
             kind == LABEL ? row % 2 : row);
    for (size_t left = kind == TEXT ? 2 + draw(&seed, 6) : 0; left > 0; left--) {
        const bool is_odd = row >= f->first_odd_row && draw(&seed, 6) == 0;
        const char *gap = is_odd ? DRAW(&seed, odd) : " ";
        cb_string_append(cell, TEXT_SIZE, "%s%s", gap, DRAW(&seed, words));
    }
}

static void write_cell(const table_file *f, const char *cell, bool is_number, cb_buffer *out) {
    const bool is_json = f->quoting == JSON_LINES;
    const bool is_quoted = f->quoting == MINIMAL
                               ? strpbrk(cell, "\"\n") || strstr(cell, f->delimiter)
                               : f->quoting == ALL || !is_number;
    assert_ok(cb_buffer_append(out, "\"", is_quoted, &err));
    for (const char *c = cell; *c; c++) {
        const char *escape = *c == '"'               ? f->quoting >= BACKSLASHES ? "\\\"" : "\"\""
                             : is_json && *c == '\n' ? "\\n"
                             : is_json && *c == '\t' ? "\\t"
                                                     : NULL;
        assert_ok(cb_buffer_append(out, escape ? escape : c, escape ? 2 : 1, &err));
    }
    assert_ok(cb_buffer_append(out, "\"", is_quoted, &err));
}

// Row 0 is the header.
static void write_row(const table_file *f, size_t row, cb_buffer *out) {
    const bool is_json = f->quoting == JSON_LINES;
    for (size_t i = 0; i < f->columns; i++) {
        const column kind = f->order[i];
        char cell[TEXT_SIZE];
        spell_cell(f, row - 1, kind, cell);
        assert_ok(is_json ? cb_buffer_printf(out, &err, "%c\"%s\": ", i ? ',' : '{', f->names[kind])
                          : cb_buffer_append(out, f->delimiter, i > 0, &err));
        write_cell(f, row == 0 ? f->names[kind] : cell, row > 0 && kind == ID, out);
    }
    assert_ok(cb_buffer_printf(out, &err, "%s%s", is_json ? "}" : "", f->line_end));
}

static const char *write_file(const table_file *f) {
    cb_buffer out = {0};
    assert_ok(cb_buffer_printf(&out, &err, "%s", cb_mix64(f->seed) % 4 ? "" : "\xef\xbb\xbf"));
    for (size_t row = !f->names || f->quoting == JSON_LINES; row <= f->rows; row++)
        write_row(f, row, &out);
    const char *path = scratch_bytes("rows", out.bytes, out.size);
    cb_buffer_free(&out);
    return path;
}

static void check_text(const table_file *f, size_t row, cb_text got) {
    char want[TEXT_SIZE];
    spell_cell(f, row, TEXT, want);
    if (!cb_text_equal(got, cb_text_of(want)))
        fail_msg("file %llu, row %zu: '%.*s', not '%s'", (unsigned long long)(f->seed >> 32), row,
                 (int)CB_MIN(got.size, 200), got.bytes, want);
}

static void check_read(const table_file *f, cb_status status) {
    if (status != CB_OK)
        fail_msg("file %llu: %s", (unsigned long long)(f->seed >> 32), err.message);
}

static size_t place_of(const table_file *f, column kind) {
    size_t i = 0;
    while (i < f->columns && f->order[i] != kind)
        i++;
    return i;
}

static void check_records(const table_file *f, const char *path, cb_labelling labelling) {
    cb_records records;
    check_read(f, cb_records_read(&records, path, &(cb_layout){0}, labelling, &err));
    for (size_t row = 0; row < records.count; row++)
        check_text(f, row, records.items[row].first);
    assert_int_equal(records.count, f->rows);
    cb_records_free(&records);
}

// A window of one byte is as small as one read of the file.
static void check_windows(const table_file *f, const char *path) {
    cb_table table;
    size_t row = 0;
    check_read(f, cb_table_load(&table, path, NULL, 1, &err));
    check_read(f, cb_table_split(&table, &(cb_table_hints){.may_be_lines = true}, &err));
    for (; table.rows > 0; check_read(f, cb_table_next(&table, &err)))
        for (size_t i = 0; i < table.rows; i++)
            check_text(f, row++, cb_table_cell(&table, i, place_of(f, TEXT)));
    assert_int_equal(row, f->rows);
    cb_table_free(&table);
}

static void every_reader_gets_the_texts_that_were_written(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < FILES + LONG_FILES; seed++) {
        const table_file f = draw_file(seed, seed < FILES ? 8 + seed % 30 : LONG_ROWS);
        const char *path = write_file(&f);
        if (place_of(&f, LABEL) < f.columns)
            check_records(&f, path, CB_LABELLED);
        check_records(&f, path, CB_UNLABELLED);
        check_windows(&f, path);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reader_gets_the_texts_that_were_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
