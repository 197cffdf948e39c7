// The man page and bash's completion, from the tables of options.
#include <stdio.h>

#include "cli/terminal/help.h"
#include "core/io/json.h"

// Each line starts with a character of no width, so that none is taken for a request.
static void put_roff(const char *text) {
    fputs("\\&", stdout);
    for (; *text; text++) {
        const char plain[] = {*text, '\0'};
        fputs(*text == '\\'   ? "\\e"
              : *text == '-'  ? "\\-"
              : *text == '\'' ? "\\(aq"
              : *text == '\n' ? "\n\\&"
                              : plain,
              stdout);
    }
    putchar('\n');
}

static void put_command(const cb_cli_command *command, const json_t *flags) {
    printf(".SS \"corebert %s\"\n", command->name);
    put_roff(command->synopsis);
    puts(".PP");
    put_roff(command->summary);
    puts(".PP\n.EX");
    put_roff(command->examples);
    puts(".EE");
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const json_t *flag = json_array_get(flags, i);
        const char *value = cb_string_at(flag, "value");
        char heading[128];
        snprintf(heading, sizeof heading, "--%s%s%s", cb_string_at(flag, "name"), value ? " " : "",
                 value ? value : "");
        if (cb_flag_starts_group(flags, i)) {
            puts(".PP\n.I");
            put_roff(cb_string_at(flag, "group"));
        }
        puts(".TP\n.B");
        put_roff(heading);
        put_roff(cb_flag_explain(flag, true).text);
    }
}

void cb_print_man_page(const json_t *flags) {
    printf(".TH COREBERT 1 \"\" \"corebert %s\"\n"
           ".SH NAME\ncorebert \\- train BERT models on the CPU\n"
           ".SH SYNOPSIS\n.B corebert\n.I command\n[flags]\n"
           ".SH COMMANDS\n",
           corebert_version());
    for (size_t i = 0; i < json_array_size(flags); i++)
        put_command(&CB_CLI_COMMANDS[i], json_array_get(flags, i));
    puts(".SH \"EXIT STATUS\"\n"
         "0 when done, 1 after a failure, 2 for wrong usage or bad input, 75 when training has "
         "stopped with\n"
         "work left, and 128 plus the signal when one has stopped it. The same command resumes a "
         "run.");
}

static void put_flags(const char *command, const json_t *flags) {
    printf("    %s)\n        case $previous in\n", command);
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const json_t *flag = json_array_get(flags, i), *choices = json_object_get(flag, "choices");
        if (!cb_flag_is(flag, "choice"))
            continue;
        printf("        --%s) words='", cb_string_at(flag, "name"));
        for (size_t j = 0; j < json_array_size(choices); j++)
            printf("%s ", json_string_value(json_array_get(choices, j)));
        puts("' ;;");
    }
    fputs("        *) [[ $current != -* ]] || words='--help --help-all", stdout);
    for (size_t i = 0; i < json_array_size(flags); i++)
        printf(" --%s", cb_string_at(json_array_get(flags, i), "name"));
    puts("' ;;\n        esac ;;");
}

// Where it has no words to offer, bash completes the names of files.
void cb_print_completion(const json_t *flags) {
    puts("_corebert() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]//_/-} "
         "words=''\n"
         "    case ${COMP_WORDS[1]} in");
    for (size_t i = 0; i < json_array_size(flags); i++)
        put_flags(CB_CLI_COMMANDS[i].name, json_array_get(flags, i));
    fputs("    esac\n    ((COMP_CWORD > 1)) || words='--help --version", stdout);
    for (const cb_cli_command *command = CB_CLI_COMMANDS; command->name; command++)
        printf(" %s", command->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
         "complete -o default -F _corebert corebert");
}
