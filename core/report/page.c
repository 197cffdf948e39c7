#include "core/report/page.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/figure.h"

static const char STYLE[] =
    ":root{color-scheme:light "
    "dark;--ink:#1c2128;--soft:#5d6672;--line:#dde1e6;--paper:#fff;--card:#f5f7f9;"
    "--bad:#c4391d;--c0:#2166c4;--c1:#d9730d;--c2:#1a8a5a;--c3:#a2449c;--c4:#0e8fa0;--c5:#c4391d;--"
    "c6:#8a7300;--c7:#5d6672}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e7ec;--soft:#9aa4b0;--line:#343b44;--paper:#"
    "14171b;--card:#1e2329;"
    "--bad:#ff8a70;--c0:#6aa6f8;--c1:#f5a54a;--c2:#4cc38a;--c3:#d884d2;--c4:#4cc6d6;--c5:#ff8a70;--"
    "c6:#d4bd4a;--c7:#9aa4b0}}\n"
    "body{font:15px/1.5 "
    "system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:1100px;margin:0 "
    "auto;padding:24px}\n"
    "h1{font-size:26px;margin:0;overflow-wrap:anywhere}h2{font-size:19px;margin:36px 0 8px}\n"
    "p{margin:6px 0}.note,th,figcaption,dt{color:var(--soft);font-weight:400}\n"
    ".tiles{display:flex;flex-wrap:wrap;gap:12px;margin:20px 0}\n"
    ".tiles div{background:var(--card);border-radius:8px;padding:10px "
    "16px}dd{margin:0;font-size:22px}.error{font-size:13px;color:var(--soft)}\n"
    ".finding{border-left:4px solid var(--c1);background:var(--card);padding:6px 14px;margin:8px "
    "0;overflow-wrap:anywhere}\n"
    ".wide{overflow-x:auto}table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:3px 12px;border-bottom:1px solid "
    "var(--line);text-align:right;vertical-align:top}\n"
    ".text{text-align:left;overflow-wrap:break-word;max-width:520px;unicode-bidi:isolate}\n"
    ".bar{width:140px}.bar div{height:10px;margin-top:6px;border-radius:2px;background:var(--c0)}\n"
    ".charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(420px,100%),1fr));gap:"
    "16px 32px}\n"
    "figure{margin:0}svg{max-width:100%;height:auto}svg text{fill:var(--soft);font-size:12px}\n"
    ".grid{stroke:var(--line);fill:none}polyline{fill:none;stroke-width:1.8;stroke-linejoin:round}"
    "\n"
    ".key{margin-left:14px;white-space:nowrap}.key "
    "i{display:inline-block;width:10px;height:10px;border-radius:5px;margin-right:5px}\n"
    "svg .count{fill:var(--ink);font-size:14px}svg .small{font-size:9px}\n"
    "details{border-top:1px solid var(--line);padding:10px "
    "0}summary{cursor:pointer;font-size:17px}\n";

static void append(cb_page *page, const char *bytes, size_t size) {
    if (page->status == CB_OK)
        page->status = cb_buffer_append(&page->html, bytes, size, page->err);
}

void cb_page_put(cb_page *page, const char *format, ...) {
    char markup[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(markup, sizeof markup, format, arguments);
    va_end(arguments);
    append(page, markup, strlen(markup));
}

void cb_page_text(cb_page *page, const char *text) {
    for (const char *start = text; text && *text;) {
        if (text - start >= CB_LONGEST_PAGE_TEXT) {
            cb_page_put(page, "...");
            return;
        }
        int32_t code;
        const size_t size = cb_char_decode((cb_text){text, strnlen(text, 4)}, 0, &code);
        const char *entity = code == '&'    ? "&amp;"
                             : code == '<'  ? "&lt;"
                             : code == '>'  ? "&gt;"
                             : code == '"'  ? "&quot;"
                             : code == '\'' ? "&#39;"
                                            : NULL;
        if (size == 0 || (code < ' ' && code != '\n' && code != '\t'))
            entity = "&#xfffd;";
        append(page, entity ? entity : text, entity ? strlen(entity) : size);
        text += size > 0 ? size : 1;
    }
}

void cb_page_element(cb_page *page, const char *start, const char *text) {
    cb_page_put(page, "<%s>", start);
    cb_page_text(page, text);
    cb_page_put(page, "</%.*s>", (int)strcspn(start, " "), start);
}

void cb_page_value(cb_page *page, const char *start, const json_t *value) {
    cb_figure figure = {"\xe2\x80\x93"};
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        figure = cb_format_count((uint64_t)json_integer_value(value));
    else if (json_is_number(value))
        figure = cb_format_score(json_number_value(value));
    cb_page_element(page, start, json_is_string(value) ? json_string_value(value) : figure.text);
}

void cb_page_quantity(cb_page *page, const char *start, const json_t *value) {
    if (json_is_number(value))
        cb_page_element(page, start, cb_format_quantity(json_number_value(value)).text);
    else
        cb_page_value(page, start, value);
}

void cb_page_metric(cb_page *page, const char *start, const char *metric, const json_t *value) {
    if (metric && json_is_real(value))
        cb_page_element(page, start, cb_format_metric(metric, json_real_value(value)).text);
    else
        cb_page_value(page, start, value);
}

void cb_page_open(cb_page *page, const char *title, bool has_examples) {
    cb_page_put(page, CB_PAGE_START "%s", has_examples ? "" : CB_PAGE_NO_EXAMPLES);
    cb_page_put(page, "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                      "style-src 'unsafe-inline'\">\n"
                      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    cb_page_element(page, "title", title);
    cb_page_put(page, "\n<style>\n");
    append(page, STYLE, strlen(STYLE));
    cb_page_put(page, "</style></head><body>\n");
    cb_page_element(page, "h1", title);
}

void cb_page_close(cb_page *page) {
    cb_page_put(page, "\n</body></html>\n");
}

void cb_page_bar(cb_page *page, double share) {
    cb_page_put(page, "<td class=\"bar\"><div style=\"width:%.1f%%\"></div></td>",
                100 * fmin(fmax(share, 0), 1));
}

void cb_page_tile(cb_page *page, const char *name, const char *metric, const json_t *value,
                  const json_t *error) {
    if (!value)
        return;
    cb_page_put(page, "<div><dt>%s ", name);
    cb_page_text(page, metric);
    cb_page_put(page, "</dt>");
    cb_page_metric(page, "dd", metric, value);
    if (metric && json_is_number(error))
        cb_page_put(page, "<dd class=\"error\">standard error %s</dd>",
                    cb_format_metric(metric, json_number_value(error)).text);
    cb_page_put(page, "</div>");
}
