#include "core/data/formats/text_reader.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/formats/scanner.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/names.h"

#define SAVE_AS_CSV "Open it in a spreadsheet and save it as \"CSV UTF-8\"."
#define FROM_PANDAS(reader)                                                                        \
    "Convert it in Python with: pandas." reader "(FILE).to_csv(NEW, index=False)"

enum { LONGEST_MAGIC = 32 };
static const char UTF_8[] = "UTF-8";
static const cb_text MARK = CB_LITERAL("\xef\xbb\xbf");

static const struct {
    cb_text magic;
    const char *what, *fix;
} FOREIGN_FORMATS[] = {
    {CB_LITERAL("\x1f\x8b"), "compressed twice with gzip",
     "Unpack it once with: gzip -dc FILE > NEW"},
    {CB_LITERAL("BZh91AY"), "compressed with bzip2", "Unpack it with: bzip2 -dc FILE > NEW"},
    {CB_LITERAL("\xfd\x37zXZ"), "compressed with xz", "Unpack it with: xz -dc FILE > NEW"},
    {CB_LITERAL("\x28\xb5\x2f\xfd"), "compressed with zstd", "Unpack it with: zstd -dc FILE > NEW"},
    {CB_LITERAL("PK\3\4"), "a workbook or a zip archive", SAVE_AS_CSV " Unpack an archive."},
    {CB_LITERAL("\xd0\xcf\x11\xe0"), "an Excel workbook", SAVE_AS_CSV},
    {CB_LITERAL("PAR1\x15"), "a Parquet file", FROM_PANDAS("read_parquet")},
    {CB_LITERAL("ARROW1\0"), "an Arrow file", FROM_PANDAS("read_feather")},
    {CB_LITERAL("SQLite format 3"), "an SQLite database",
     "Export a table with: sqlite3 -csv -header FILE 'select * from TABLE' > NEW"},
    {CB_LITERAL("%PDF-"), "a PDF document", "Export the data as CSV or TSV."},
    {CB_LITERAL("<?xml"), "XML", "Export the data as CSV or TSV."},
    {CB_LITERAL("<!DOCTYPE html"), "a web page", "Download the raw file instead."},
    {CB_LITERAL("version https://git-lfs"), "a Git LFS pointer",
     "Fetch the data with: git lfs pull"},
};

// What a byte-order mark says, or NULL.
static const char *declared_encoding(cb_text start) {
    static const struct {
        cb_text mark;
        const char *encoding;
    } marks[] = {{CB_LITERAL("\xff\xfe\0\0"), "UTF-32LE"},
                 {CB_LITERAL("\0\0\xfe\xff"), "UTF-32BE"},
                 {CB_LITERAL("\xff\xfe"), "UTF-16LE"},
                 {CB_LITERAL("\xfe\xff"), "UTF-16BE"},
                 {CB_LITERAL("\xef\xbb\xbf"), UTF_8}};
    for (size_t i = 0; i < CB_COUNT(marks); i++)
        if (cb_text_starts_with(start, marks[i].mark))
            return marks[i].encoding;
    return NULL;
}

// Two of Python's names are not iconv's.
static cb_status open_converter(cb_text_reader *c, const char *encoding, cb_error *err) {
    const cb_text name = cb_text_of(encoding);
    c->encoding = cb_name_is_listed(name, "utf-8,utf-8-sig") ? UTF_8
                  : cb_name_is_listed(name, "latin-1")       ? "LATIN1"
                                                             : encoding;
    c->is_from_office = c->encoding != UTF_8;
    iconv_t converter = iconv_open(UTF_8, c->encoding);
    if ((intptr_t)converter == -1)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: this system cannot decode \"%.60s\". Give --encoding a name that `iconv "
            "-l` lists, or save the file as UTF-8.",
            c->stream.path, encoding);
    c->converter = converter;
    return CB_OK;
}

static cb_status refuse_format(const cb_text_reader *c, const char *what, const char *fix,
                               cb_error *err) {
    const bool fix_gives_table = strstr(fix, "CSV") || strstr(fix, "csv");
    return CB_FAIL(err, CB_BAD_INPUT, "%s: this is %s, not %s. %s", c->stream.path, what,
                   c->is_prose ? "plain text" : "CSV, TSV or JSON",
                   c->is_prose && fix_gives_table ? "Save its text in a plain file." : fix);
}

static cb_status start_reading(cb_text_reader *c, const char *path, const char *encoding,
                               cb_error *err) {
    CB_TRY(cb_stream_open(&c->stream, path, err));
    CB_TRY(cb_buffer_append(&c->text, "", 0, err));
    while (c->raw.size < LONGEST_MAGIC && !c->stream.has_ended &&
           !(cb_cell_holds(cb_buffer_text(&c->raw), '\n') && cb_stream_is_quiet(&c->stream, 0)))
        CB_TRY(cb_stream_read(&c->stream, &c->raw, err));
    const cb_text start = cb_buffer_text(&c->raw);
    for (size_t i = 0; i < CB_COUNT(FOREIGN_FORMATS); i++)
        if (cb_text_starts_with(start, FOREIGN_FORMATS[i].magic))
            return refuse_format(c, FOREIGN_FORMATS[i].what, FOREIGN_FORMATS[i].fix, err);
    const char *declared = declared_encoding(start);
    return open_converter(c, declared ? declared : encoding ? encoding : UTF_8, err);
}

cb_status cb_text_reader_open(cb_text_reader *c, const char *path, const char *encoding,
                              cb_error *err) {
    *c = (cb_text_reader){0};
    return start_reading(c, path, encoding, err);
}

cb_status cb_text_reader_open_prose(cb_text_reader *c, const char *path, const char *encoding,
                                    cb_error *err) {
    *c = (cb_text_reader){.is_prose = true};
    return start_reading(c, path, encoding, err);
}

void cb_text_reader_close(cb_text_reader *c) {
    if (c->converter)
        iconv_close(c->converter);
    cb_stream_close(&c->stream);
    cb_buffer_free(&c->raw);
    cb_buffer_free(&c->text);
    *c = (cb_text_reader){0};
}

size_t cb_text_reader_line(const cb_text_reader *c, size_t at) {
    const bool cr_ends_lines = cb_cr_ends_lines(cb_buffer_text(&c->text));
    return 1 + c->lines_dropped + cb_count_line_ends((cb_text){c->text.bytes, at}, cr_ends_lines);
}

void cb_text_reader_drop(cb_text_reader *c, size_t size) {
    if (size == 0)
        return;
    c->lines_dropped = cb_text_reader_line(c, size) - 1;
    cb_buffer_drop(&c->text, size);
}

// The byte belongs at `at` in the text.
static cb_status refuse_byte(const cb_text_reader *c, size_t at, char byte, cb_error *err) {
    if (byte == '\0')
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: a NUL byte, so this is binary, damaged, or UTF-16 with no "
                       "byte-order mark. Save it as UTF-8, or name its encoding, as in --encoding "
                       "utf-16le.",
                       c->stream.path, cb_text_reader_line(c, at));
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the byte 0x%02X is not %s. Name the encoding, as in --encoding "
                   "windows-1252 for a CSV from Excel in a Western language, or save the text "
                   "again as UTF-8.",
                   c->stream.path, cb_text_reader_line(c, at), (unsigned char)byte, c->encoding);
}

// iconv lets NUL through, and glibc's also code points beyond Unicode's last.
static cb_status check_text(const cb_text_reader *c, size_t start, cb_error *err) {
    const cb_text text = cb_buffer_text(&c->text);
    for (size_t at = start; at < text.size; at++) {
        const unsigned char byte = (unsigned char)text.bytes[at];
        if (byte == 0 || (byte >= 0xf4 && cb_char_decode(text, at, &(int32_t){0}) == 0))
            return refuse_byte(c, at, text.bytes[at], err);
    }
    return CB_OK;
}

// The start of a character stays among the raw bytes until its end comes. The last call, with
// no bytes, fetches a letter that iconv held back in case an accent followed.
static cb_status decode(cb_text_reader *c, bool is_last, cb_error *err) {
    const size_t start = c->text.size;
    size_t left = c->raw.size;
    int cause = E2BIG;
    for (char *from = c->raw.bytes; cause == E2BIG;) {
        char chunk[1 << 16], *to = chunk;
        size_t room = sizeof chunk;
        const size_t result = iconv(c->converter, is_last ? NULL : &from, &left, &to, &room);
        cause = result == (size_t)-1 ? errno : 0;
        CB_TRY(cb_buffer_append(&c->text, chunk, sizeof chunk - room, err));
    }
    cb_buffer_drop(&c->raw, c->raw.size - left);
    CB_TRY(check_text(c, start, err));
    if (left > 0 && (cause != EINVAL || c->stream.has_ended))
        return refuse_byte(c, c->text.size, c->raw.bytes[0], err);
    return CB_OK;
}

cb_status cb_text_reader_read(cb_text_reader *c, cb_error *err) {
    if (c->has_begun || c->raw.size == 0)
        CB_TRY(cb_stream_read(&c->stream, &c->raw, err));
    const bool is_last = c->stream.has_ended && c->raw.size == 0;
    CB_TRY(decode(c, is_last, err));
    if (!c->has_begun && cb_text_starts_with(cb_buffer_text(&c->text), MARK)) {
        cb_buffer_drop(&c->text, MARK.size);
        c->is_from_office = true;
    }
    c->has_begun = true;
    c->has_ended = is_last;
    return CB_OK;
}

cb_status cb_text_reader_read_all(cb_text_reader *c, size_t limit, cb_error *err) {
    while (!c->has_ended) {
        CB_TRY(cb_text_reader_read(c, err));
        if (c->text.size > limit)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: larger than the %zu MiB that such a file may have. Check that it "
                           "is the right file, or use a part of it.",
                           c->stream.path, limit >> 20);
    }
    return CB_OK;
}
