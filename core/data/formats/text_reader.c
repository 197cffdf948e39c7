#include "core/data/formats/text_reader.h"

#include <errno.h>
#include <stdint.h>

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

typedef struct {
    cb_text magic;
    const char *what, *fix;
    bool gives_table; // the fix does, so it is no help where prose is wanted
} foreign_format;

static const foreign_format FOREIGN_FORMATS[] = {
    {CB_LITERAL("\x1f\x8b"), "compressed twice with gzip",
     "Unpack it once with: gzip -dc FILE > NEW", false},
    {CB_LITERAL("BZh91AY"), "compressed with bzip2", "Unpack it with: bzip2 -dc FILE > NEW", false},
    {CB_LITERAL("\xfd\x37zXZ"), "compressed with xz", "Unpack it with: xz -dc FILE > NEW", false},
    {CB_LITERAL("\x28\xb5\x2f\xfd"), "compressed with zstd", "Unpack it with: zstd -dc FILE > NEW",
     false},
    {CB_LITERAL("PK\3\4"), "a workbook or a zip archive", SAVE_AS_CSV " Unpack an archive.", true},
    {CB_LITERAL("\xd0\xcf\x11\xe0"), "an Excel workbook", SAVE_AS_CSV, true},
    {CB_LITERAL("PAR1\x15"), "a Parquet file", FROM_PANDAS("read_parquet"), true},
    {CB_LITERAL("ARROW1\0"), "an Arrow file", FROM_PANDAS("read_feather"), true},
    {CB_LITERAL("SQLite format 3"), "an SQLite database",
     "Export a table with: sqlite3 -csv -header FILE 'select * from TABLE' > NEW", true},
    {CB_LITERAL("%PDF-"), "a PDF document", "Export the data as CSV or TSV.", true},
    {CB_LITERAL("<?xml"), "XML", "Export the data as CSV or TSV.", true},
    {CB_LITERAL("<!DOCTYPE html"), "a web page", "Download the raw file instead.", false},
    {CB_LITERAL("version https://git-lfs"), "a Git LFS pointer",
     "Fetch the data with: git lfs pull", false},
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
static cb_status open_converter(cb_text_reader *r, const char *encoding, cb_error *err) {
    const cb_text name = cb_text_of(encoding);
    r->encoding = cb_name_is_listed(name, "utf-8,utf-8-sig") ? UTF_8
                  : cb_name_is_listed(name, "latin-1")       ? "LATIN1"
                                                             : encoding;
    r->is_from_office = r->encoding != UTF_8;
    iconv_t converter = iconv_open(UTF_8, r->encoding);
    if ((intptr_t)converter == -1)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: this system cannot decode \"%.60s\". Give --encoding a name that `iconv "
            "-l` lists, or save the file as UTF-8.",
            r->stream.path, encoding);
    r->converter = converter;
    return CB_OK;
}

static cb_status refuse_format(const cb_text_reader *r, const foreign_format *f, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT, "%s: this is %s, not %s. %s", r->stream.path, f->what,
                   r->is_prose ? "plain text" : "CSV, TSV or JSON",
                   r->is_prose && f->gives_table ? "Save its text in a plain file." : f->fix);
}

static cb_status start_reading(cb_text_reader *r, const char *path, const char *encoding,
                               cb_error *err) {
    CB_TRY(cb_stream_open(&r->stream, path, err));
    CB_TRY(cb_buffer_append(&r->text, "", 0, err));
    while (r->raw.size < LONGEST_MAGIC && !r->stream.has_ended &&
           !(cb_cell_holds(cb_buffer_text(&r->raw), '\n') && cb_stream_is_quiet(&r->stream, 0)))
        CB_TRY(cb_stream_read(&r->stream, &r->raw, err));
    const cb_text start = cb_buffer_text(&r->raw);
    for (size_t i = 0; i < CB_COUNT(FOREIGN_FORMATS); i++)
        if (cb_text_starts_with(start, FOREIGN_FORMATS[i].magic))
            return refuse_format(r, &FOREIGN_FORMATS[i], err);
    const char *declared = declared_encoding(start);
    return open_converter(r, declared ? declared : encoding ? encoding : UTF_8, err);
}

cb_status cb_text_reader_open(cb_text_reader *r, const char *path, const char *encoding,
                              cb_error *err) {
    *r = (cb_text_reader){0};
    return start_reading(r, path, encoding, err);
}

cb_status cb_text_reader_open_prose(cb_text_reader *r, const char *path, const char *encoding,
                                    cb_error *err) {
    *r = (cb_text_reader){.is_prose = true};
    return start_reading(r, path, encoding, err);
}

void cb_text_reader_close(cb_text_reader *r) {
    if (r->converter)
        iconv_close(r->converter);
    cb_stream_close(&r->stream);
    cb_buffer_free(&r->raw);
    cb_buffer_free(&r->text);
    *r = (cb_text_reader){0};
}

size_t cb_text_reader_line(const cb_text_reader *r, size_t at) {
    const bool cr_ends_lines = cb_cr_ends_lines(cb_buffer_text(&r->text));
    return 1 + r->lines_dropped + cb_count_line_ends((cb_text){r->text.bytes, at}, cr_ends_lines);
}

void cb_text_reader_drop(cb_text_reader *r, size_t size) {
    if (size == 0)
        return;
    r->lines_dropped = cb_text_reader_line(r, size) - 1;
    cb_buffer_drop(&r->text, size);
}

// The byte belongs at `at` in the text.
static cb_status refuse_byte(const cb_text_reader *r, size_t at, char byte, cb_error *err) {
    if (byte == '\0')
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: a NUL byte, so this is binary, damaged, or UTF-16 with no "
                       "byte-order mark. Save it as UTF-8, or name its encoding, as in --encoding "
                       "utf-16le.",
                       r->stream.path, cb_text_reader_line(r, at));
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the byte 0x%02X is not %s. Name the encoding, as in --encoding "
                   "windows-1252 for a CSV from Excel in a Western language, or save the text "
                   "again as UTF-8.",
                   r->stream.path, cb_text_reader_line(r, at), (unsigned char)byte, r->encoding);
}

// iconv lets NUL through, and glibc's also code points beyond Unicode's last.
static cb_status check_text(const cb_text_reader *r, size_t start, cb_error *err) {
    const cb_text text = cb_buffer_text(&r->text);
    for (size_t at = start; at < text.size; at++) {
        const unsigned char byte = (unsigned char)text.bytes[at];
        if (byte == 0 || (byte >= 0xf4 && cb_char_decode(text, at, &(int32_t){0}) == 0))
            return refuse_byte(r, at, text.bytes[at], err);
    }
    return CB_OK;
}

// The start of a character stays among the raw bytes until its end comes. The last call, with
// no bytes, fetches a letter that iconv held back in case an accent followed.
static cb_status decode(cb_text_reader *r, bool is_last, cb_error *err) {
    const size_t start = r->text.size;
    size_t left = r->raw.size;
    int cause = E2BIG;
    for (char *from = r->raw.bytes; cause == E2BIG;) {
        char chunk[1 << 16], *to = chunk;
        size_t space = sizeof chunk;
        const size_t result = iconv(r->converter, is_last ? NULL : &from, &left, &to, &space);
        cause = result == (size_t)-1 ? errno : 0;
        CB_TRY(cb_buffer_append(&r->text, chunk, sizeof chunk - space, err));
    }
    cb_buffer_drop(&r->raw, r->raw.size - left);
    CB_TRY(check_text(r, start, err));
    if (left > 0 && (cause != EINVAL || r->stream.has_ended))
        return refuse_byte(r, r->text.size, r->raw.bytes[0], err);
    return CB_OK;
}

cb_status cb_text_reader_read(cb_text_reader *r, cb_error *err) {
    if (r->has_begun || r->raw.size == 0)
        CB_TRY(cb_stream_read(&r->stream, &r->raw, err));
    const bool is_last = r->stream.has_ended && r->raw.size == 0;
    CB_TRY(decode(r, is_last, err));
    if (!r->has_begun && cb_text_starts_with(cb_buffer_text(&r->text), MARK)) {
        cb_buffer_drop(&r->text, MARK.size);
        r->is_from_office = true;
    }
    r->has_begun = true;
    r->has_ended = is_last;
    return CB_OK;
}

cb_status cb_text_reader_read_all(cb_text_reader *r, size_t limit, cb_error *err) {
    while (!r->has_ended) {
        CB_TRY(cb_text_reader_read(r, err));
        if (r->text.size > limit)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: larger than the %zu MiB that such a file may have. Check that it "
                           "is the right file, or use a part of it.",
                           r->stream.path, limit >> 20);
    }
    return CB_OK;
}
