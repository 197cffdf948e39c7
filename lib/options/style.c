#include "lib/options/style.h"

#include <string.h>

#include "lib/command.h"

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

// A quote closes at the end of a word, unlike an apostrophe. One that was cut off never does.
static size_t quoted_size(const char *text) {
    size_t size = 1;
    while (text[size] && (text[size] != text[0] || !strchr(" .,:;?)", text[size + 1])))
        size++;
    return size + (text[size] != '\0');
}

// The size of the user's own text that starts here, or 0.
static size_t users_size(const char *text, bool starts_word, cb_given given) {
    for (; given && given[0] && given[1]; given += 2)
        if (strstr(given[1], "--") && strncmp(text, given[1], strlen(given[1])) == 0)
            return strlen(given[1]);
    return starts_word && is_one_of(text[0], "\"'`") ? quoted_size(text) : 0;
}

// The size of the name, if an option of ours starts here and no file's name does; or 0.
static size_t option_size(const char *text) {
    if (strncmp(text, "--", 2) != 0)
        return 0;
    const cb_text name = {text + 2, strspn(text + 2, "abcdefghijklmnopqrstuvwxyz0123456789-")};
    const char *end = name.bytes + name.size;
    if (!strchr(" ,:;?)'", end[*end == '.']))
        return 0;
    for (const cb_command *const *command = CB_COMMANDS; *command; command++)
        if (cb_options_find(&(*command)->usage, name).distance == 0)
            return name.size;
    return 0;
}

void cb_restyle_options(char *message, corebert_option_style style, cb_given given) {
    if (style == COREBERT_FLAGS)
        return;
    char *out = message;
    for (const char *in = message; *in;) {
        const bool starts_word = out == message || is_one_of(out[-1], " (");
        const size_t kept = users_size(in, starts_word, given);
        const size_t name = starts_word && kept == 0 ? option_size(in) : 0;
        in += name > 0 ? 2 : 0;
        for (const char *end = in + (kept + name > 0 ? kept + name : 1); in < end; in++)
            *out++ = (char)(name > 0 && *in == '-' && style == COREBERT_UNDERSCORES ? '_' : *in);
    }
    *out = '\0';
}
