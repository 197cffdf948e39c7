#include "core/data/table.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "tests/support/unit.h"

static cb_table table;
static char heard[2048];

static void hear(void *context, cb_level level, const char *text) {
    (void)context, (void)level;
    cb_string_append(heard, sizeof heard, "%s\n", text);
}

static cb_status read_bytes(const char *bytes, size_t size, cb_table_hints hints) {
    heard[0] = '\0';
    cb_table_free(&table);
    CB_TRY(cb_table_load(&table, scratch_bytes("t.csv", bytes, size), &err));
    return cb_table_split(&table, &hints, &(cb_sink){.message = hear}, &err);
}

static cb_status read_text(const char *text) {
    return read_bytes(text, strlen(text), (cb_table_hints){0});
}

static void show_row(char *shown, size_t size, const cb_text *cells, const char *brackets) {
    for (size_t i = 0; i < table.columns; i++)
        cb_string_append(shown, size, "%c%.*s", i == 0 ? brackets[0] : '/', (int)cells[i].size,
                         cells[i].bytes);
    cb_string_append(shown, size, "%c", brackets[1]);
}

// `want` is "<name/name>[cell/cell]...".
static void check(const char *text, cb_table_hints hints, const char *want) {
    char shown[512] = "";
    assert_ok(read_bytes(text, strlen(text), hints));
    if (table.names)
        show_row(shown, sizeof shown, table.names, "<>");
    for (size_t row = 0; row < table.rows; row++)
        show_row(shown, sizeof shown, table.cells + row * table.columns, "[]");
    assert_string_equal(shown, want);
}

static const cb_table_hints plain = {0}, lines = {.may_be_lines = true};

static void every_way_of_saving_gives_the_same_cells(void **state) {
    (void)state;
    const char *const files[] = {
        "text,label\n\"a, b\",1\nc,0\n",
        "text\tlabel\na, b\t1\nc\t0",
        "text;label\r\na, b;1\r\nc;0\r\n",
        "text|label\ra, b|1\rc|0\r",
        "text,label\r\r\n\"a, b\",1\r\r\nc,0\r\r\n",
        "\xef\xbb\xbf\"text\",\"label\"\n\"a, b\", \"1\" \n\"c\",\"0\"\n",
        "\"text\"\t\"label\"\n\"a, b\"\t1\n\"c\"\t0\n",
        "\n\ntext,label\n\n\"a, b\",1\n  \nc,0\n\n",
        "text,label\n\"a, b\",1,\nc,0,\n",
        "text\tlabel\na, b\t1\t\t\nc\t0\n",
        "sep=;\ntext;label\na, b;1\nc;0\n",
        "Reviews, 2024\n\ntext;label\na, b;1\nc;0\n",
    };
    for (size_t i = 0; i < CB_COUNT(files); i++)
        check(files[i], plain, "<text/label>[a, b/1][c/0]");
    assert_non_null(strstr(heard, "ignoring what stands above"));
    check("text,label,\na,1\nb,0\n", plain, "<text/label/>[a/1/][b/0/]");
    check("good film;0,5\nbad film;1,5\n", plain, "[good film/0,5][bad film/1,5]");
}

static void csv_fields_hold_quotes_and_line_ends(void **state) {
    (void)state;
    check("text,label\r\n\"say \"\"hi\"\"\r\nnow\",1\r\n\"\",0\r\n5\" nail,\"\"\"\"", plain,
          "<text/label>[say \"hi\"\r\nnow/1][/0][5\" nail/\"]");
    assert_int_equal(table.lines[0], 2);
    assert_int_equal(table.lines[1], 4);
    check("text,label\na\rb,1\n", plain, "<text/label>[a\rb/1]");
}

static void tsv_quotes_are_judged_per_file(void **state) {
    (void)state;
    check("text\tlabel\n\"say \"\"hi\"\"\"\t1\nb\t0\n", plain, "<text/label>[say \"hi\"/1][b/0]");
    check("text\tlabel\n\"a\nb\"\t1\nc\t0\n", plain, "<text/label>[a\nb/1][c/0]");
    check("text\tlabel\n\"Hi,\" I said\t1\n\"b, c\"\t0\n", plain,
          "<text/label>[\"Hi,\" I said/1][\"b, c\"/0]");
    // Valid under CSV's rules too, which would swallow two rows.
    const char *const stray = "label\ttext\n1\t\"a\n0\tb\n1\tc\"\n";
    check(stray, plain, "<label/text>[1/\"a][0/b][1/c\"]");
    check(stray, (cb_table_hints){.dialect.quoted = CB_YES}, "<label/text>[1/a\n0\tb\n1\tc]");
}

static void one_column_keeps_commas_and_empty_rows(void **state) {
    (void)state;
    check("text\n1,000 thanks\n\n2,000 more\n", lines, "<text>[1,000 thanks][][2,000 more]");
    check("\nYes, please\nNo, thanks\n\n", lines, "[][Yes, please][No, thanks][]");
    check("I lost my ID\nWhere is it\n", lines, "[I lost my ID][Where is it]");
    check("text\n\"a\nb\"\n", lines, "<text>[a\nb]");
    assert_non_null(strstr(heard, "--quote none"));
}

static void the_header_is_detected_or_given(void **state) {
    (void)state;
    check("Remark,Mood\nvery good,1\nso bad,0\n", plain, "<Remark/Mood>[very good/1][so bad/0]");
    assert_non_null(strstr(heard, "--no-header"));
    check("0,1\nvery good,up\n", plain, "<0/1>[very good/up]");
    check("why,question\nhow so,question\n", plain, "[why/question][how so/question]");
    assert_non_null(strstr(heard, "--header"));
    check("a,b\nc,d\n", (cb_table_hints){.names = "A"}, "<a/b>[c/d]");
    check("a,1\nb,0\n", (cb_table_hints){.dialect.header = CB_YES}, "<a/1>[b/0]");
    check("text,label\n", (cb_table_hints){.dialect.header = CB_NO}, "[text/label]");
    assert_string_equal(heard, "");
}

static void malformed_rows_are_refused_by_line(void **state) {
    (void)state;
    assert_fails(read_text("text,label\n\"a\nb\",1\nc, d,0\n"), CB_BAD_INPUT, "t.csv:4: 3 fields",
                 "line 1 has 2", "double quotes");
    assert_fails(read_text("text\tlabel\na\t1\nb\n"), CB_BAD_INPUT, "t.csv:3: 1 field,");
    assert_fails(read_text("text,label\na,1\nYes, please,\n"), CB_BAD_INPUT, "t.csv:3: 3 fields");
    assert_fails(read_text("text,label\na,1\n\"b,0\nc,1\n"), CB_BAD_INPUT,
                 "t.csv:3:", "never closed", "--quote none");
    assert_fails(read_text("text,label\n\"a\" b,1\n"), CB_BAD_INPUT, "t.csv:2:", "field's end");
    assert_fails(read_text("text,label\na,1\n\xef\xbb\xbfText,label\n"), CB_BAD_INPUT,
                 "t.csv:3:", "header");
    assert_fails(read_text("My survey\nq,r\na,1\n"), CB_BAD_INPUT, "t.csv:2:", "title");
    assert_fails(read_text(""), CB_BAD_INPUT, "empty");
}

static void padding_is_bounded(void **state) {
    (void)state;
    cb_buffer text = {0};
    assert_ok(cb_buffer_printf(&text, &err, "text,label"));
    for (int i = 0; i < 17000; i++)
        assert_ok(cb_buffer_printf(&text, &err, i < 16000 ? "," : "\na,1"));
    assert_fails(read_text(text.bytes), CB_BAD_INPUT, "t.csv:1:", "empty columns");
    cb_buffer_free(&text);
}

#define READ_LITERAL(bytes) read_bytes((bytes), sizeof(bytes) - 1, plain)

static void other_formats_are_named_with_a_way_to_convert(void **state) {
    (void)state;
    assert_fails(READ_LITERAL("text\rok\rcaf\xe9\r"), CB_BAD_INPUT, "t.csv:3:", "0xE9", "iconv");
    assert_fails(READ_LITERAL("text\nab\0"), CB_BAD_INPUT, "t.csv:2:", "NUL");
    assert_fails(READ_LITERAL("\xff\xfet\0x\0"), CB_BAD_INPUT, "iconv -f UTF-16 ");
    assert_fails(READ_LITERAL("t\0x\0"), CB_BAD_INPUT, "UTF-16LE");
    assert_fails(READ_LITERAL("\0t\0x"), CB_BAD_INPUT, "UTF-16BE");
    assert_fails(READ_LITERAL("\x1f\x8b\x08\0"), CB_BAD_INPUT, "gzip -dc");
    assert_fails(READ_LITERAL("PK\3\4"), CB_BAD_INPUT, "workbook", "CSV UTF-8");
    assert_fails(READ_LITERAL("PAR1\x15\4"), CB_BAD_INPUT, "read_parquet");
    assert_fails(READ_LITERAL("{\"text\": \"a\"}\n"), CB_BAD_INPUT, "JSON", "lines=True");
    assert_fails(READ_LITERAL("[\n {\"text\": \"a\"}]\n"), CB_BAD_INPUT, "JSON", "lines=False");
    check("[NAME] met [NAME]\n", lines, "[[NAME] met [NAME]]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_the_same_cells),
        cmocka_unit_test(csv_fields_hold_quotes_and_line_ends),
        cmocka_unit_test(tsv_quotes_are_judged_per_file),
        cmocka_unit_test(one_column_keeps_commas_and_empty_rows),
        cmocka_unit_test(the_header_is_detected_or_given),
        cmocka_unit_test(malformed_rows_are_refused_by_line),
        cmocka_unit_test(padding_is_bounded),
        cmocka_unit_test(other_formats_are_named_with_a_way_to_convert),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_table_free(&table);
    return failures;
}
