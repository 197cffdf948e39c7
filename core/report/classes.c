// In which classes a model is right and wrong.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"
#include "core/data/schema/cell.h"
#include "core/report/sections.h"

enum {
    FEW_CLASSES = 12,   // the matrix can show its counts
    MOST_CLASSES = 150, // beyond either of these it is not drawn, and the table lists no more
    MOST_CELLS = 2000,
    SHOWN_CONFUSIONS = 10
};

typedef struct {
    const char *name;
    const json_t *scores;
    size_t id;
} scored_class;

typedef struct {
    size_t label, predicted;
    double rows;
} confusion;

typedef struct {
    cb_page *page;
    const char *unit; // what was scored: rows, entities or answers
    scored_class *classes;
    confusion *confusions;
    size_t class_count, confusion_count;
} section;

static cb_status gather(section *s, const json_t *analysis, cb_error *err) {
    json_t *per_class = json_object_get(analysis, "per_class"),
           *cells = json_object_get(analysis, "confusion"), *scores;
    CB_TRY(CB_NEW(s->classes, json_object_size(per_class), err));
    CB_TRY(CB_NEW(s->confusions, json_array_size(cells), err));
    const char *name;
    json_object_foreach(per_class, name, scores) {
        s->classes[s->class_count] = (scored_class){name, scores, s->class_count};
        s->class_count++;
    }
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *cell = json_array_get(cells, i);
        const confusion c = {(size_t)json_integer_value(json_array_get(cell, 0)),
                             (size_t)json_integer_value(json_array_get(cell, 1)),
                             (double)json_integer_value(json_array_get(cell, 2))};
        if (c.label < s->class_count && c.predicted < s->class_count)
            s->confusions[s->confusion_count++] = c;
    }
    return CB_OK;
}

typedef struct {
    char text[36];
} short_name;

static short_name shorten(const char *name) {
    short_name shown;
    cb_cell_shorten(shown.text, sizeof shown.text, cb_text_of(name));
    return shown;
}

// Above the columns, they stand upright where they fit.
static void put_names(const section *s, int margin, int cell, bool are_upright) {
    const char *size = s->class_count <= FEW_CLASSES ? "" : " class=\"small\"";
    for (size_t i = 0; i < s->class_count; i++) {
        const double middle = margin + ((double)i + 0.5) * cell, baseline = middle + 3.5;
        cb_page_put(s->page, "<text%s x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", size, margin - 6,
                    baseline);
        cb_page_text(s->page, shorten(s->classes[i].name).text);
        cb_page_put(s->page, "</text><text%s transform=\"translate(%.1f %d)%s>", size,
                    are_upright ? middle : baseline, margin - 6,
                    are_upright ? "\" text-anchor=\"middle\"" : " rotate(-90)\"");
        cb_page_text(s->page, shorten(s->classes[i].name).text);
        cb_page_put(s->page, "</text>\n");
    }
}

// A cell is shaded by its share of its row, on a scale that lets a single mistake show.
static void put_cell(const section *s, const confusion *c, int margin, int cell) {
    const int x = margin + (int)c->predicted * cell, y = margin + (int)c->label * cell;
    const double share =
        fmin(fmax(c->rows / fmax(cb_number_at(s->classes[c->label].scores, "support"), 1), 0), 1);
    const bool has_counts = s->class_count <= FEW_CLASSES;
    cb_page_put(s->page, "<g><title>%.0f of ", c->rows);
    cb_page_text(s->page, shorten(s->classes[c->label].name).text);
    cb_page_put(s->page, " predicted as ");
    cb_page_text(s->page, shorten(s->classes[c->predicted].name).text);
    cb_page_put(s->page,
                "</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" "
                "style=\"fill:var(--%s)\" fill-opacity=\"%.2f\"/>",
                x, y, cell, cell, c->label == c->predicted ? "c0" : "bad",
                has_counts ? 0.08 + 0.45 * share : 0.1 + 0.9 * sqrt(share));
    if (has_counts)
        cb_page_put(s->page,
                    "<text class=\"count\" x=\"%d\" y=\"%d\" text-anchor=\"middle\">%.0f</text>",
                    x + cell / 2, y + cell / 2 + 5, c->rows);
    cb_page_put(s->page, "</g>\n");
}

static void put_matrix(const section *s) {
    const bool is_small = s->class_count <= FEW_CLASSES;
    size_t longest = 0;
    for (size_t i = 0; i < s->class_count; i++)
        longest = CB_MAX(longest, strlen(shorten(s->classes[i].name).text));
    const int cell = !is_small             ? 11
                     : s->class_count <= 4 ? 80
                                           : 48,
              side = cell * (int)s->class_count;
    const int margin = 14 + (int)longest * (is_small ? 8 : 5), size = margin + side + 1;
    cb_page_put(s->page,
                "<p class=\"note\">Each row is a label, and each column a prediction.</p>\n"
                "<svg role=\"img\" width=\"%d\" viewBox=\"0 0 %d %d\">\n",
                size, size, size);
    for (int at = 0; at <= side; at += cell)
        cb_page_put(s->page, "<path class=\"grid\" stroke-width=\"0.5\" d=\"M%d %dh%dM%d %dv%d\"/>",
                    margin, margin + at, side, margin + at, margin, side);
    put_names(s, margin, cell, 8 * (int)longest <= cell);
    for (size_t i = 0; i < s->confusion_count; i++)
        put_cell(s, &s->confusions[i], margin, cell);
    cb_page_put(s->page, "</svg>\n");
}

static int commonest_first(const void *a, const void *b) {
    const confusion *x = a, *y = b;
    return x->rows != y->rows     ? CB_ORDER(y->rows, x->rows)
           : x->label != y->label ? CB_ORDER(x->label, y->label)
                                  : CB_ORDER(x->predicted, y->predicted);
}

static void put_commonest_confusions(const section *s) {
    qsort(s->confusions, s->confusion_count, sizeof *s->confusions, commonest_first);
    cb_page_put(s->page,
                "<p class=\"note\">The commonest confusions:</p><div class=\"wide\"><table><tr><th "
                "class=\"text\">label</th><th class=\"text\">predicted</th><th>rows</th></tr>\n");
    int shown = 0;
    for (const confusion *c = s->confusions; c < s->confusions + s->confusion_count; c++) {
        if (c->label == c->predicted || shown++ >= SHOWN_CONFUSIONS)
            continue;
        cb_page_put(s->page, "<tr>");
        cb_page_element(s->page, "td class=\"text\"", s->classes[c->label].name);
        cb_page_element(s->page, "td class=\"text\"", s->classes[c->predicted].name);
        cb_page_put(s->page, "<td>%.0f</td></tr>\n", c->rows);
    }
    cb_page_put(s->page, "</table></div>\n");
}

static int weakest_first(const void *a, const void *b) {
    const scored_class *x = a, *y = b;
    const int order = CB_ORDER(cb_number_at(x->scores, "f1"), cb_number_at(y->scores, "f1"));
    return order != 0 ? order : CB_ORDER(x->id, y->id);
}

static void put_classes(const section *s, const char *split) {
    static const char *const keys[] = {"support", "precision", "recall", "f1"};
    cb_page_put(s->page, "<h2>Per-class scores on %s</h2>\n", split);
    if (s->class_count > FEW_CLASSES) {
        qsort(s->classes, s->class_count, sizeof *s->classes, weakest_first);
        cb_page_put(s->page, "<p class=\"note\">The weakest come first.</p>\n");
    }
    if (s->class_count > MOST_CLASSES)
        cb_page_put(s->page,
                    "<p class=\"note\">These are %d of %zu. All are in details.json.</p>\n",
                    MOST_CLASSES, s->class_count);
    cb_page_put(s->page,
                "<div class=\"wide\"><table><tr><th "
                "class=\"text\">class</th><th>%s</th><th>precision</th><th>recall</th><th>F1</"
                "th><th></th></tr>\n",
                strcmp(s->unit, "entities") == 0 ? "entities" : "rows");
    for (const scored_class *c = s->classes; c < s->classes + CB_MIN(s->class_count, MOST_CLASSES);
         c++) {
        cb_page_put(s->page, "<tr>");
        cb_page_element(s->page, "td class=\"text\"", c->name);
        for (size_t i = 0; i < CB_COUNT(keys); i++)
            cb_page_value(s->page, "td", json_object_get(c->scores, keys[i]));
        cb_page_bar(s->page, cb_number_at(c->scores, "f1"));
        cb_page_put(s->page, "</tr>\n");
    }
    cb_page_put(s->page, "</table></div>\n");
}

void cb_report_classes(cb_page *page, const cb_reported_run *run) {
    const char *split = CB_SPLIT_NAMES[cb_reported_split(run)];
    const json_t *analysis = json_object_get(run->details, split);
    const char *unit = cb_string_at(analysis, "unit");
    section s = {.page = page, .unit = unit ? unit : "rows"};
    if (page->status == CB_OK)
        page->status = gather(&s, analysis, page->err);
    if (s.confusion_count > 0) {
        cb_page_put(page, "<h2>Confusion matrix on %s</h2>\n", split);
        if (s.class_count <= MOST_CLASSES && s.confusion_count <= MOST_CELLS)
            put_matrix(&s);
        if (s.class_count > FEW_CLASSES)
            put_commonest_confusions(&s);
    }
    if (s.class_count > 0)
        put_classes(&s, split);
    free(s.classes);
    free(s.confusions);
}
