#include "core/data/formats/survey.h"

#include <string.h>

#include "core/data/schema/cell.h"

static void survey_quotes(cb_survey *s, cb_field field, char quote) {
    const bool has_quote = quote && cb_cell_holds(field.text, quote);
    s->errors += field.error != CB_FIELD_VALID;
    if (field.error != CB_FIELD_VALID || !field.is_quoted) {
        s->stray_quotes += has_quote || field.error != CB_FIELD_VALID;
        return;
    }
    s->quoted++;
    s->escaped += has_quote;
    s->needs_quotes += has_quote || field.text.size == 0 || cb_cell_holds(field.text, '\n') ||
                       cb_cell_holds(field.text, '\r') || cb_cell_holds(field.text, '\t') ||
                       cb_cell_holds(field.text, ',');
}

// Of at most two words, and no sentence.
static bool may_be_label(cb_text field) {
    field = cb_text_trim(field);
    return field.size > 0 && !strchr(".!?", field.bytes[field.size - 1]) &&
           memchr(field.bytes, ' ', field.size) == memrchr(field.bytes, ' ', field.size);
}

static void survey_row(cb_survey *s, cb_scanner *scanner) {
    size_t width = 0;
    bool is_blank = true, is_spaced = true;
    for (cb_field field = {0}; !field.ends_row; width++) {
        field = cb_scan_field(scanner);
        survey_quotes(s, field, scanner->quote);
        s->labelled[0] += width == 0 && may_be_label(field.text);
        s->labelled[1] += field.ends_row && may_be_label(field.text);
        is_blank &= cb_text_trim(field.text).size == 0;
        is_spaced &= width == 0 || field.text.size == 0 || field.text.bytes[0] == ' ';
    }
    if (is_blank)
        return;
    if (s->rows++ == 0)
        s->width = width;
    s->regular += width == s->width;
    s->split += width > 1;
    s->spaced += width > 1 && is_spaced;
}

cb_survey cb_survey_rows(cb_survey so_far, cb_scanner scanner, size_t limit) {
    while (scanner.at < scanner.end && so_far.rows < limit)
        survey_row(&so_far, &scanner);
    return so_far;
}
