#include "core/data/content.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/cell.h"
#include "core/data/scanner.h"

#define SAVE_AS_CSV "Open it in a spreadsheet and save it as \"CSV UTF-8\"."
#define FROM_PANDAS(reader)                                                                        \
    "Convert it in Python with: pandas." reader "(FILE).to_csv(NEW, index=False)"

enum { LONGEST_MAGIC = 32 };
static const char UTF_8[] = "UTF-8", WESTERN[] = "WINDOWS-1252";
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
    {CB_LITERAL("PAR1"), "a Parquet file", FROM_PANDAS("read_parquet")},
    {CB_LITERAL("ARROW1\0"), "an Arrow file", FROM_PANDAS("read_feather")},
    {CB_LITERAL("SQLite format 3"), "an SQLite database",
     "Export a table with: sqlite3 -csv -header FILE 'select * from TABLE' > NEW"},
    {CB_LITERAL("%PDF-"), "a PDF document", "Export the data as CSV or TSV."},
    {CB_LITERAL("<?xml"), "XML", "Export the data as CSV or TSV."},
    {CB_LITERAL("<!DOCTYPE html"), "a web page", "Download the raw file instead."},
    {CB_LITERAL("version https://git-lfs"), "a Git LFS pointer",
     "Fetch the data with: git lfs pull"},
};

// What the first bytes say of the encoding, or NULL.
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
    const char *b = start.bytes;
    if (start.size >= 4 && !b[0] == !b[2] && !b[1] == !b[3] && !b[0] != !b[1])
        return b[0] ? "UTF-16LE" : "UTF-16BE";
    return NULL;
}

static cb_status use_encoding(cb_content *c, const char *encoding, cb_error *err) {
    c->encoding = encoding;
    if (!encoding || cb_cell_same_name(cb_text_of(encoding), cb_text_of(UTF_8)) ||
        cb_cell_same_name(cb_text_of(encoding), cb_text_of("utf-8-sig")))
        return CB_OK;
    const bool is_latin = cb_cell_same_name(cb_text_of(encoding), cb_text_of("latin-1"));
    c->converter = iconv_open(UTF_8, is_latin ? "LATIN1" : encoding);
    c->converts = c->is_from_office = (intptr_t)c->converter != -1;
    if (!c->converts)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: this system cannot decode \"%.60s\". Give --encoding a name that `iconv "
            "-l` lists, or save the file as UTF-8.",
            c->stream.path, encoding);
    return CB_OK;
}

static cb_status refuse_format(const cb_content *c, const char *what, const char *fix,
                               cb_error *err) {
    const bool fix_gives_table = strstr(fix, "CSV") || strstr(fix, "csv");
    return CB_FAIL(err, CB_BAD_INPUT, "%s: this is %s, not %s. %s", c->stream.path, what,
                   c->is_prose ? "plain text" : "CSV, TSV or JSON",
                   c->is_prose && fix_gives_table ? "Save its text in a plain file." : fix);
}

static cb_status start_reading(cb_content *c, const char *path, const char *encoding,
                               cb_error *err) {
    CB_TRY(cb_stream_open(&c->stream, path, err));
    CB_TRY(cb_buffer_append(&c->text, "", 0, err));
    while (c->raw.size < LONGEST_MAGIC && !c->stream.has_ended &&
           !(c->raw.size >= 4 && cb_stream_is_quiet(&c->stream, 0)))
        CB_TRY(cb_stream_read(&c->stream, &c->raw, err));
    const cb_text start = cb_buffer_text(&c->raw);
    for (size_t i = 0; i < CB_COUNT(FOREIGN_FORMATS); i++)
        if (cb_text_starts_with(start, FOREIGN_FORMATS[i].magic))
            return refuse_format(c, FOREIGN_FORMATS[i].what, FOREIGN_FORMATS[i].fix, err);
    return use_encoding(c, encoding ? encoding : declared_encoding(start), err);
}

cb_status cb_content_open(cb_content *c, const char *path, const char *encoding,
                          const cb_sink *sink, cb_error *err) {
    *c = (cb_content){.sink = sink};
    return start_reading(c, path, encoding, err);
}

cb_status cb_content_open_prose(cb_content *c, const char *path, const char *encoding,
                                const cb_sink *sink, cb_error *err) {
    *c = (cb_content){.sink = sink, .is_prose = true};
    return start_reading(c, path, encoding, err);
}

void cb_content_close(cb_content *c) {
    if (c->converts)
        iconv_close(c->converter);
    cb_stream_close(&c->stream);
    cb_buffer_free(&c->raw);
    cb_buffer_free(&c->text);
    *c = (cb_content){0};
}

// Of the byte at `size` in the text, from 1.
static size_t line_at(const cb_content *c, size_t size) {
    const bool cr_ends_lines = cb_cr_ends_lines(cb_buffer_text(&c->text));
    return 1 + c->lines_dropped + cb_count_line_ends((cb_text){c->text.bytes, size}, cr_ends_lines);
}

void cb_content_drop(cb_content *c, size_t size) {
    c->lines_dropped = line_at(c, size) - 1;
    cb_buffer_drop(&c->text, size);
}

// The size of the character at `at`, or 0 if it is not UTF-8.
static size_t character_size(cb_text text, size_t at) {
    return cb_char_decode(text, at, &(int32_t){0});
}

// Western text has its accented letters among plain ones. Other scripts come in runs.
static bool looks_western(cb_text bytes) {
    size_t high = 0, in_runs = 0, run = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        run = bytes.bytes[i] & 0x80 ? run + 1 : 0;
        high += run > 0;
        in_runs += run > 3 ? 1 : run == 3 ? 3 : 0;
    }
    return 2 * in_runs <= high;
}

// In Windows-1252, a capital or an ß before a mark such as “ or … happens to be valid UTF-8 too.
// Two such characters in a row, or the rest of UTF-8, do not come about by chance.
static bool is_surely_utf8(cb_text text, size_t at) {
    const size_t size = text.bytes[at] & 0x80 ? character_size(text, at) : 0;
    return size > 2 || (size == 2 && ((unsigned char)text.bytes[at] < 0xc6 ||
                                      (at + 2 < text.size && character_size(text, at + 2) > 1)));
}

// The text ends where the first of the raw bytes belongs.
static cb_status refuse_byte(const cb_content *c, cb_error *err) {
    if (c->is_guessed && is_surely_utf8(cb_buffer_text(&c->raw), 0))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: this line is UTF-8, but an earlier one is not, so the file mixes "
                       "encodings. Save it again as UTF-8, or name one with --encoding.",
                       c->stream.path, line_at(c, c->text.size));
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the byte 0x%02X does not fit %s. If the file is in another encoding, "
                   "name it, as in --encoding windows-1252, gbk or shift_jis. If it mixes several "
                   "or is cut short, save it again as UTF-8.",
                   c->stream.path, line_at(c, c->text.size), (unsigned char)c->raw.bytes[0],
                   c->encoding ? c->encoding : UTF_8);
}

static size_t size_before_utf8(cb_text raw) {
    size_t at = 0;
    while (at < raw.size && !is_surely_utf8(raw, at))
        at++;
    return at;
}

// Takes the raw bytes up to the first that is not UTF-8; or none, on finding them Windows-1252.
static cb_status copy_utf8(cb_content *c, cb_error *err) {
    const cb_text raw = cb_buffer_text(&c->raw);
    size_t at = 0, first_wide = SIZE_MAX;
    for (size_t size = 1; at < raw.size && size > 0; at += size) {
        size = raw.bytes[at] & 0x80 ? character_size(raw, at) : 1;
        if (size != 1 && !c->encoding) {
            first_wide = CB_MIN(first_wide, at);
            c->encoding = is_surely_utf8(raw, at) ? UTF_8 : NULL;
            size = !c->encoding && raw.bytes[at] == '\xdf' ? 0 : size; // else a lone letter of N'Ko
        }
    }
    const cb_text rest = {raw.bytes + at, raw.size - at};
    const bool is_sound = rest.size == 0 || (rest.size < 4 && !c->stream.has_ended);
    const bool is_western =
        !is_sound && !c->encoding && looks_western(rest) && !cb_cell_holds(rest, '\0');
    const size_t taken = is_western ? first_wide : at;
    c->encoding = is_sound && first_wide < at ? UTF_8 : c->encoding;
    CB_TRY(cb_buffer_append(&c->text, raw.bytes, taken, err));
    cb_buffer_drop(&c->raw, taken);
    if (!is_western)
        return is_sound ? CB_OK : refuse_byte(c, err);
    c->is_guessed = true;
    cb_say(c->sink, CB_NOTE,
           "%s:%zu: this is not UTF-8, so it is read as Windows-1252; if it is not that, pass "
           "--encoding.",
           c->stream.path, line_at(c, c->text.size));
    return use_encoding(c, WESTERN, err);
}

// UTF-8 in a file that was taken for Windows-1252 means that it mixes the two.
static cb_status convert(cb_content *c, cb_error *err) {
    const size_t size = c->is_guessed ? size_before_utf8(cb_buffer_text(&c->raw)) : c->raw.size;
    size_t left = size;
    int cause = E2BIG;
    for (char *from = c->raw.bytes; left > 0 && cause == E2BIG;) {
        char chunk[1 << 14], *to = chunk;
        size_t room = sizeof chunk;
        cause = iconv(c->converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        CB_TRY(cb_buffer_append(&c->text, chunk, sizeof chunk - room, err));
    }
    cb_buffer_drop(&c->raw, size - left);
    const bool is_unfinished = cause == EINVAL && !c->stream.has_ended;
    return c->raw.size == 0 || is_unfinished ? CB_OK : refuse_byte(c, err);
}

cb_status cb_content_read(cb_content *c, cb_error *err) {
    const size_t start = c->text.size;
    if (c->has_begun || c->raw.size == 0)
        CB_TRY(cb_stream_read(&c->stream, &c->raw, err));
    if (!c->converts)
        CB_TRY(copy_utf8(c, err));
    if (c->converts)
        CB_TRY(convert(c, err));
    const char *nul = memchr(c->text.bytes + start, '\0', c->text.size - start);
    if (nul)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: a NUL byte, so this is binary, damaged or UTF-16. Save the data as "
                       "%s in UTF-8, or name its encoding with --encoding.",
                       c->stream.path, line_at(c, (size_t)(nul - c->text.bytes)),
                       c->is_prose ? "text" : "CSV");
    if (!c->has_begun && cb_text_starts_with(cb_buffer_text(&c->text), MARK)) {
        cb_buffer_drop(&c->text, MARK.size);
        c->is_from_office = true;
    }
    c->has_begun = true;
    c->has_ended = c->stream.has_ended;
    return CB_OK;
}

cb_status cb_content_read_all(cb_content *c, size_t limit, cb_error *err) {
    while (!c->has_ended) {
        CB_TRY(cb_content_read(c, err));
        if (c->text.size > limit)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: larger than the %zu MiB that such a file may have. Check that it "
                           "is the right file, or use a part of it.",
                           c->stream.path, limit >> 20);
    }
    return CB_OK;
}
