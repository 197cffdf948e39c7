#include "cli/terminal/format.h"

#include <string.h>
#include <sys/ioctl.h>

#include "core/base/arithmetic.h"

enum { CELL_SIZE = 1024, COLUMN_GAP = 2 };

int cb_terminal_columns(FILE *stream) {
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return CB_ANY_WIDTH;
    return size.ws_col > 0 ? size.ws_col : 80;
}

// A NULL cell is empty.
static int show_cell(char *shown, const char *cell) {
    return cb_display(shown, CELL_SIZE, cell ? cell : "", CB_ANY_WIDTH);
}

static int column_width(const char *const *cells, int rows, int columns, int column) {
    int widest = 0;
    for (int row = 0; row < rows; row++) {
        char shown[CELL_SIZE];
        const int width = show_cell(shown, cells[row * columns + column]);
        widest = CB_MAX(widest, width);
    }
    return widest;
}

// The first column, and those from `first` up to `end`.
static void print_block(FILE *stream, const char *const *cells, int rows, int columns,
                        const int *widths, int first, int end) {
    for (int row = 0; row < rows; row++) {
        char shown[CELL_SIZE];
        // They are held back until text follows, so that no line ends in them.
        int spaces = widths[0] - show_cell(shown, cells[row * columns]);
        fputs(shown, stream);
        for (int column = first; column < end; column++) {
            spaces += COLUMN_GAP + widths[column] - show_cell(shown, cells[row * columns + column]);
            if (shown[0]) {
                fprintf(stream, "%*s%s", spaces, "", shown);
                spaces = 0;
            }
        }
        fputc('\n', stream);
    }
}

void cb_format_table(FILE *stream, const char *const *cells, int rows, int columns) {
    const int limit = cb_terminal_columns(stream), count = CB_MIN(columns, CB_MOST_TABLE_COLUMNS);
    int widths[CB_MOST_TABLE_COLUMNS] = {0};
    for (int column = 0; column < count; column++)
        widths[column] = column_width(cells, rows, columns, column);

    int first = 1, width = widths[0];
    for (int column = 1; column < count; column++) {
        if (column > first && width + COLUMN_GAP + widths[column] > limit) {
            print_block(stream, cells, rows, columns, widths, first, column);
            fputc('\n', stream);
            first = column, width = widths[0];
        }
        width += COLUMN_GAP + widths[column];
    }
    print_block(stream, cells, rows, columns, widths, first, count);
}

// "mpirun -n 2 ..." or "corebert train --data ...", but not a sentence about either.
static bool starts_command(const char *text) {
    const char *program = "corebert ";
    if (strncmp(text, program, strlen(program)) != 0)
        return strncmp(text, "mpirun -n ", strlen("mpirun -n ")) == 0;
    const char *rest = text + strlen(program);
    rest += strcspn(rest, " \n");
    return strncmp(rest, " --", 3) == 0 && strncmp(rest, " --help", 7) != 0;
}

// What is never broken. In a command line that is a flag with its value; in prose, a command to
// paste, which stands between backticks or ends the line.
static cb_text next_word(const char *text, bool is_command) {
    if (!is_command && starts_command(text))
        return (cb_text){text, strcspn(text, "\n")};
    size_t size = text[0] == '`' ? 1 + strcspn(text + 1, "`\n") : 0;
    size += strcspn(text + size, " \n");
    if (is_command && text[0] == '-' && text[size] == ' ' && !strchr("-[\\", text[size + 1]))
        size += 1 + strcspn(text + size + 1, " \n");
    return (cb_text){text, size};
}

const char *cb_format_folded(char *folded, size_t capacity, const char *text, cb_folding how) {
    const char *mark = how.is_command ? " \\" : "";
    folded[0] = '\0';
    while (*text && *text != '\n') {
        int spaces = (int)strspn(text, " ");
        const cb_text word = next_word(text + spaces, how.is_command);
        const int width = cb_display_width(word);
        const int reserve = cb_text_equal(word, cb_text_of("\\")) ? 0 : (int)strlen(mark);
        if (folded[0] && how.column + spaces + width + reserve > how.limit) {
            cb_string_append(folded, capacity, "%s\n", mark);
            how.column = 0, spaces = how.indent;
        }
        cb_string_append(folded, capacity, "%*s%.*s", spaces, "", (int)word.size, word.bytes);
        how.column += spaces + width;
        text = word.bytes + word.size;
    }
    return text + (*text == '\n');
}
