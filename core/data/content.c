#include "core/data/content.h"

#include <stdint.h>
#include <string.h>
#include <utf8proc.h>

#include "core/base/arithmetic.h"
#include "core/data/scanner.h"
#include "core/io/file.h"

#define MAGIC(bytes)                                                                               \
    { (bytes), sizeof(bytes) - 1 }
#define SAVE_AS_CSV "Open it in a spreadsheet and save it as \"CSV UTF-8\"."
#define FROM_UTF(bits) "Convert it with: iconv -f UTF-" bits " -t UTF-8 FILE > NEW"

static const struct {
    cb_text magic;
    const char *what, *fix;
} formats[] = {
    {MAGIC("\x1f\x8b"), "compressed with gzip", "Unpack it with: gzip -dc FILE > NEW"},
    {MAGIC("BZh91AY"), "compressed with bzip2", "Unpack it with: bzip2 -dc FILE > NEW"},
    {MAGIC("\xfd\x37zXZ"), "compressed with xz", "Unpack it with: xz -dc FILE > NEW"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd", "Unpack it with: zstd -dc FILE > NEW"},
    {MAGIC("PK\3\4"), "a workbook or a zip archive", SAVE_AS_CSV " Unpack an archive."},
    {MAGIC("\xd0\xcf\x11\xe0"), "an Excel workbook", SAVE_AS_CSV},
    {MAGIC("PAR1\x15"), "a Parquet file",
     "Convert it in Python with: pandas.read_parquet(FILE).to_csv(NEW, index=False)"},
    {MAGIC("<?xml"), "XML", "Export the data as CSV or TSV."},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer", "Fetch the data with: git lfs pull"},
    {MAGIC("\xff\xfe\0\0"), "UTF-32 text", FROM_UTF("32")},
    {MAGIC("\0\0\xfe\xff"), "UTF-32 text", FROM_UTF("32")},
    {MAGIC("\xff\xfe"), "UTF-16 text", FROM_UTF("16")},
    {MAGIC("\xfe\xff"), "UTF-16 text", FROM_UTF("16")},
};

static bool starts_with(cb_text text, cb_text start) {
    return text.size >= start.size && memcmp(text.bytes, start.bytes, start.size) == 0;
}

// Only the opening is examined; a text such as "[NAME] said" or "{sic}" must pass.
static bool is_json(cb_text text) {
    text = cb_text_trim(text);
    if (text.size < 2)
        return false;
    const char second = cb_text_trim((cb_text){text.bytes + 1, text.size - 1}).bytes[0];
    if (text.bytes[0] == '{')
        return second == '"';
    return text.bytes[0] == '[' && text.bytes[text.size - 1] == ']' && strchr("{[\"", second);
}

static cb_status check_format(const char *path, cb_text text, cb_error *err) {
    for (size_t i = 0; i < CB_COUNT(formats); i++)
        if (starts_with(text, formats[i].magic))
            return CB_FAIL(err, CB_BAD_INPUT, "%s: this is %s, not a UTF-8 table. %s", path,
                           formats[i].what, formats[i].fix);
    const char *b = text.bytes;
    if (text.size >= 4 && !b[0] == !b[2] && !b[1] == !b[3] && !b[0] != !b[1])
        return CB_FAIL(err, CB_BAD_INPUT, "%s: this is UTF-16 text, not UTF-8. " FROM_UTF("16%s"),
                       path, b[0] ? "LE" : "BE");
    if (is_json(text))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this is JSON, not CSV or TSV. Convert it in Python with: "
                       "pandas.read_json(FILE, lines=%s).to_csv(NEW, index=False)",
                       path, cb_text_trim(text).bytes[0] == '{' ? "True" : "False");
    return CB_OK;
}

static cb_status refuse_byte(const char *path, cb_text text, size_t at, cb_error *err) {
    const size_t line = 1 + cb_count_line_ends((cb_text){text.bytes, at}, cb_cr_ends_lines(text));
    if (text.bytes[at] == '\0')
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s:%zu: a NUL byte, so this is binary, damaged or UTF-16. Save the data "
                       "as CSV or TSV in UTF-8.",
                       path, line);
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s:%zu: the byte 0x%02X is not UTF-8. Save the file as UTF-8, or convert it "
                   "from its encoding, as in: iconv -f WINDOWS-1252 -t UTF-8 FILE > NEW",
                   path, line, (unsigned char)text.bytes[at]);
}

static cb_status check_utf8(const char *path, cb_text text, cb_error *err) {
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    for (size_t at = 0; at < text.size;) {
        int32_t code = bytes[at];
        const utf8proc_ssize_t size =
            code < 0x80 ? 1 : utf8proc_iterate(bytes + at, (ptrdiff_t)(text.size - at), &code);
        if (size < 1 || code == 0)
            return refuse_byte(path, text, at, err);
        at += (size_t)size;
    }
    return CB_OK;
}

cb_status cb_content_read(const char *path, cb_buffer *content, cb_error *err) {
    static const cb_text mark = MAGIC("\xef\xbb\xbf");
    const size_t limit = (size_t)CB_MIN(SIZE_MAX / 4, UINT64_C(16) << 30);
    CB_TRY(cb_file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, limit, content, err));
    CB_TRY(cb_buffer_append(content, "", 0, err));
    if (starts_with((cb_text){content->bytes, content->size}, mark)) {
        content->size -= mark.size;
        memmove(content->bytes, content->bytes + mark.size, content->size + 1);
    }
    const cb_text text = {content->bytes, content->size};
    CB_TRY(check_format(path, text, err));
    return check_utf8(path, text, err);
}
