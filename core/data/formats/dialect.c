#include "core/data/formats/dialect.h"

#include <stdint.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/data/schema/cell.h"
#include "core/data/schema/names.h"

enum { SAMPLED_ROWS = 1000, TITLE_LINES = 10, CONVINCING_ROWS = 8 };

// Rarest in text first: where two fit equally well, the rarer is the delimiter.
static const char delimiters[] = {'\t', ';', '|', ','};

typedef enum { UNQUOTED, DOUBLE, DOUBLE_ESCAPED, SINGLE, SINGLE_ESCAPED } style;

static const cb_quote_evidence NO_EVIDENCE;

static void count_quotes(cb_row_stats *s, cb_field field, char quote) {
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

static void count_row(cb_row_stats *s, cb_scanner *scanner) {
    size_t width = 0;
    bool is_blank = true, is_spaced = true;
    for (cb_field field = {0}; !field.ends_row; width++) {
        field = cb_scan_field(scanner);
        count_quotes(s, field, scanner->quote);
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

static cb_scanner quoting(cb_scanner scanner, style how) {
    scanner.quote = how == UNQUOTED ? '\0' : how < SINGLE ? '"' : '\'';
    scanner.has_backslashes = how == DOUBLE_ESCAPED || how == SINGLE_ESCAPED;
    return scanner;
}

static style usual_style(char quote) {
    return quote == '\0' ? UNQUOTED : quote == '"' ? DOUBLE : SINGLE;
}

// The scanner's rows, after those that gave the evidence.
typedef struct {
    const cb_quote_evidence *before;
    cb_scanner scanner;
} sample;

static cb_row_stats measure(sample rows, style how, size_t limit) {
    cb_row_stats s = rows.before->by_style[how];
    for (cb_scanner scanner = quoting(rows.scanner, how);
         scanner.at < scanner.end && s.rows < limit;)
        count_row(&s, &scanner);
    return s;
}

static bool has_errors(cb_row_stats s) {
    return s.errors > 0 || s.regular < s.rows;
}

// CSV always has quoting. TSV and plain lines have it only if the quotes look a CSV writer's work.
static bool uses_quoting(sample rows, size_t limit) {
    if (rows.scanner.delimiter != '\t' && rows.scanner.delimiter != 0)
        return true;
    const cb_row_stats with = measure(rows, DOUBLE, limit);
    if (with.quoted == 0 || with.stray_quotes > 0)
        return with.escaped > with.stray_quotes;
    const cb_row_stats without = measure(rows, UNQUOTED, limit);
    const bool swallows_rows = with.quoted < with.rows && without.width > 1 &&
                               without.regular == without.rows && without.rows > with.rows;
    return !swallows_rows && (with.needs_quotes > 0 || with.quoted + 1 >= with.rows);
}

// A rarer style must read without errors, and either mend the usual one's or be plainly a writer's.
static bool is_better(sample rows, style rare, bool usual_has_errors, size_t limit) {
    const cb_row_stats s = measure(rows, rare, limit);
    const bool quotes_every_row = s.quoted > 1 && s.quoted + 1 >= s.rows;
    const bool is_a_writers =
        s.stray_quotes == 0 && (s.width > 1 ? s.escaped > 0 || (rare == SINGLE && quotes_every_row)
                                            : s.escaped > 0 && quotes_every_row);
    return !has_errors(s) && s.quoted > 0 && (usual_has_errors || is_a_writers);
}

static style best_style(sample rows, const cb_dialect *given, size_t limit) {
    if (given->quoted == CB_NO)
        return UNQUOTED;
    const style usual = given->quote                                 ? usual_style(given->quote)
                        : given->quoted || uses_quoting(rows, limit) ? DOUBLE
                                                                     : UNQUOTED;
    const bool is_in_doubt = has_errors(measure(rows, usual, limit));
    for (style rare = DOUBLE_ESCAPED; rare <= SINGLE_ESCAPED; rare++) {
        const bool is_same_quote = usual_style(quoting(rows.scanner, rare).quote) == usual;
        const bool is_open = is_same_quote ? is_in_doubt : given->quoted == CB_DETECT;
        const bool is_worth_a_look = is_in_doubt || (usual == UNQUOTED && rare == DOUBLE_ESCAPED) ||
                                     is_better(rows, rare, false, SAMPLED_ROWS);
        if (is_open && is_worth_a_look && is_better(rows, rare, is_in_doubt, limit))
            return rare;
    }
    return usual;
}

// With the quoting that suits them best.
static cb_row_stats measure_first_rows(cb_scanner scanner, const cb_table_hints *hints) {
    const sample rows = {&NO_EVIDENCE, scanner};
    return measure(rows, best_style(rows, &hints->dialect, SAMPLED_ROWS), SAMPLED_ROWS);
}

cb_scanner cb_dialect_detect_quoting(cb_scanner scanner, const cb_dialect *given,
                                     const cb_quote_evidence *before) {
    return quoting(scanner, best_style((sample){before, scanner}, given, SIZE_MAX));
}

void cb_quote_evidence_add(cb_quote_evidence *evidence, cb_scanner scanner) {
    for (style how = UNQUOTED; how <= SINGLE_ESCAPED; how++)
        evidence->by_style[how] = measure((sample){evidence, scanner}, how, SIZE_MAX);
}

cb_row_stats cb_quote_evidence_for(const cb_quote_evidence *evidence, char quote) {
    return evidence->by_style[usual_style(quote)];
}

bool cb_dialect_knows_name(cb_text name, const cb_table_hints *hints) {
    const cb_role role = cb_name_role(name);
    double number;
    if (cb_name_is_listed(name, hints->names))
        return !cb_cell_number(name, &number);
    // "I lost my ID" ends like an id's name.
    return role == CB_ROLE_BOOKKEEPING ? !cb_cell_holds(cb_cell_trim(name), ' ')
                                       : role != CB_ROLE_NONE;
}

// Known names in the next row that is not blank, if the delimiter splits that row.
static size_t count_known_names(cb_scanner scanner, const cb_table_hints *hints) {
    size_t known = 0, width = 0;
    scanner.quote = '"';
    for (bool is_blank = true; is_blank && scanner.at < scanner.end;) {
        width = 0;
        for (cb_field field = {0}; !field.ends_row; width++) {
            field = cb_scan_field(&scanner);
            known += cb_dialect_knows_name(field.text, hints);
            is_blank &= cb_cell_is_blank(field.text);
        }
    }
    return width > 1 ? known : 0;
}

// Whether the next line that is not blank is one known name and nothing else.
static bool has_lone_name(cb_scanner scanner, const cb_table_hints *hints) {
    cb_text line = {"", 0};
    while (cb_cell_is_blank(line) && scanner.at < scanner.end)
        line = cb_scan_line(&scanner);
    for (size_t i = 0; i < CB_COUNT(delimiters); i++)
        if (cb_cell_holds(line, delimiters[i]))
            return false;
    cb_scanner name = quoting(cb_scanner_start(line), DOUBLE);
    const cb_field field = cb_scan_field(&name);
    return field.error == CB_FIELD_VALID && cb_dialect_knows_name(field.text, hints);
}

// A space after each comma means prose, unless the rows are alike and have a label at one end. Of a
// few rows that cannot be told, and they are a table only if one column would not do.
static bool is_prose(cb_row_stats s, char delimiter, const cb_table_hints *hints) {
    if (delimiter == '\t' || 2 * s.spaced <= s.split)
        return false;
    if (s.rows < CONVINCING_ROWS)
        return hints->may_be_lines;
    const bool has_labels = 10 * CB_MAX(s.labelled[0], s.labelled[1]) >= 9 * s.rows;
    return s.regular < s.rows || (hints->may_be_lines && !has_labels);
}

// How well the scanner's delimiter fits: 0 not at all, over 2 if it splits a known header.
static double fit(cb_scanner scanner, const cb_table_hints *hints) {
    const cb_row_stats s = measure_first_rows(scanner, hints);
    if (s.rows == 0)
        return 0;
    const double split = (double)s.split / (double)s.rows;
    const double regular = s.width > 1 ? (double)s.regular / (double)s.rows : 0;
    const size_t known = count_known_names(scanner, hints);
    if (known > 0)
        return 2 * (double)known + split + regular;
    return split <= 0.5 || is_prose(s, scanner.delimiter, hints) ? 0 : split + regular;
}

static char best_delimiter(cb_scanner scanner, const cb_table_hints *hints) {
    if (hints->dialect.delimiter)
        return hints->dialect.delimiter;
    if (has_lone_name(scanner, hints))
        return 0;
    char best = 0;
    double best_fit = 0;
    for (size_t i = 0; i < CB_COUNT(delimiters); i++) {
        scanner.delimiter = delimiters[i];
        const double this_fit = fit(scanner, hints);
        if (this_fit > best_fit)
            best = delimiters[i], best_fit = this_fit;
    }
    return best;
}

// The most known names that any delimiter finds in the next row.
static size_t most_known_names(cb_scanner scanner, const cb_table_hints *hints) {
    size_t most = 0;
    for (size_t i = 0; i < CB_COUNT(delimiters); i++) {
        scanner.delimiter = hints->dialect.delimiter ? hints->dialect.delimiter : delimiters[i];
        const size_t known = count_known_names(scanner, hints);
        most = CB_MAX(most, known);
    }
    return most;
}

// The cells of the next row that are not blank, and how many of those could be a column's name.
static size_t count_filled(cb_scanner *scanner, size_t *names) {
    size_t filled = 0;
    *names = 0;
    for (cb_field field = {0}; !field.ends_row;) {
        field = cb_scan_field(scanner);
        const cb_text cell = cb_cell_trim(field.text);
        double number;
        filled += cell.size > 0;
        *names += cell.size > 0 && cell.size <= CB_LONGEST_NAME && !cb_cell_number(cell, &number) &&
                  !(strchr(".!", cell.bytes[cell.size - 1]) && cb_cell_holds(cell, ' '));
    }
    return filled;
}

// Lines of one cell are a title if a row of names and a regular table follow.
static cb_scanner skip_lone_cells(cb_scanner start, const cb_table_hints *hints) {
    cb_scanner below = start;
    cb_scan_line(&below);
    cb_scanner header = start;
    header.delimiter = best_delimiter(below, hints);
    header.quote = '"';
    size_t titles = 0, filled = 0, names = 0;
    for (cb_scanner next = header;
         filled <= 1 && next.at < next.end && next.line <= TITLE_LINES + 1;) {
        titles += filled;
        header = next;
        filled = count_filled(&next, &names);
    }
    if (titles == 0 || filled <= 1 || names < filled)
        return start;
    const cb_row_stats s = measure_first_rows(header, hints);
    return s.rows > 1 && !has_errors(s) ? header : start;
}

// One known name could be a text or a label by chance, so a header below the top needs two.
static cb_scanner skip_title(cb_scanner start, const cb_table_hints *hints) {
    const size_t known = most_known_names(start, hints);
    if (hints->dialect.header == CB_NO || has_lone_name(start, hints) || known >= 2)
        return start;
    for (cb_scanner next = start; next.line <= TITLE_LINES && next.at < next.end;) {
        cb_scan_line(&next);
        if (most_known_names(next, hints) >= 2)
            return next;
    }
    return skip_lone_cells(start, hints);
}

// Steps over a first line such as "sep=;", which tells Excel the delimiter, and gives that or 0.
static char take_declared_delimiter(cb_scanner *scanner) {
    cb_scanner next = *scanner;
    const cb_text line = cb_scan_line(&next);
    if (line.size != 5 || memcmp(line.bytes, "sep=", 4) != 0)
        return 0;
    *scanner = next;
    return line.bytes[4];
}

cb_scanner cb_dialect_detect(cb_text text, const cb_table_hints *hints) {
    cb_scanner scanner = cb_scanner_start(text);
    const char declared = take_declared_delimiter(&scanner);
    cb_table_hints known = *hints;
    if (known.dialect.delimiter == 0)
        known.dialect.delimiter = declared;
    while (scanner.line <= hints->dialect.skipped_lines && scanner.at < scanner.end)
        cb_scan_line(&scanner);
    if (hints->dialect.skipped_lines == 0)
        scanner = skip_title(scanner, &known);
    scanner.delimiter = best_delimiter(scanner, &known);
    return quoting(scanner,
                   best_style((sample){&NO_EVIDENCE, scanner}, &hints->dialect, SAMPLED_ROWS));
}
