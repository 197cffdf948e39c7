#include "cli/columns.h"

#include <string.h>

#define AT(field) .offset = offsetof(cb_column_settings, field)
const cb_option CB_COLUMN_OPTIONS[] = {
    {"task-name", "NAME", "a GLUE task: CoLA, SST, MRPC, STS-B, QQP, MNLI, QNLI, RTE or WNLI",
     CB_STRING, AT(task_name)},
    {"text", "COL[,COL]", "the text column, or two for a pair: names, or numbers from 1", CB_STRING,
     AT(text)},
    {"label", "COL", "the label column", CB_STRING, AT(label)},
    {"delimiter", "CHAR", "what separates the columns", CB_CHARACTER, AT(delimiter)},
    {"quote", "CHAR", "\" if fields may be quoted, or none", CB_STRING, AT(quote)},
    {"header", NULL, "the first row names the columns", CB_SWITCH, AT(header)},
    {"no-header", NULL, "the first row is data", CB_SWITCH, AT(no_header)},
    {"max-length", "N", "tokens to cut each row to (default: 128, or as the model was trained)",
     CB_INTEGER, AT(max_length), .least = 1, .most = 1e9, .aliases = "max-len"},
    {0},
};

const char *cb_table_flag(const cb_column_settings *s) {
    return s->task_name   ? "--task-name"
           : s->text      ? "--text"
           : s->label     ? "--label"
           : s->delimiter ? "--delimiter"
           : s->quote     ? "--quote"
           : s->header    ? "--header"
                          : NULL;
}

cb_status cb_layout_of(const cb_column_settings *s, cb_layout *layout, cb_error *err) {
    *layout = (cb_layout){.text = s->text, .label = s->label, .dialect.delimiter = s->delimiter};
    if (s->header && s->no_header)
        return CB_FAIL(err, CB_BAD_INPUT, "--header and --no-header contradict. Give one of them.");
    layout->dialect.header = s->header ? CB_YES : s->no_header ? CB_NO : CB_DETECT;
    if (s->quote && strcmp(s->quote, "\"") != 0 && strcmp(s->quote, "none") != 0)
        return CB_FAIL(err, CB_BAD_INPUT, "--quote %s: give '\"' or none.", s->quote);
    layout->dialect.quoted = !s->quote ? CB_DETECT : s->quote[0] == '"' ? CB_YES : CB_NO;
    return s->task_name ? cb_glue_find(s->task_name, &layout->glue, err) : CB_OK;
}
