// The man page and bash's completion, from the tables of options.
#include "config.h"

#include <stdio.h>

#include "lib/options/options.h"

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

static void put_command(const cb_usage *usage) {
    printf(".SS \"corebert %s\"\n", usage->name);
    put_roff(usage->synopsis);
    puts(".PP");
    put_roff(usage->summary);
    for (const cb_option_group *group = usage->groups; group && group->title; group++) {
        puts(".PP\n.I");
        put_roff(group->title);
        for (const cb_option *o = group->options; o->name; o++) {
            char flag[128] = "";
            cb_string_append(flag, sizeof flag, "--%s%s%s", o->name, o->value ? " " : "",
                             o->value ? o->value : "");
            puts(".TP\n.B");
            put_roff(flag);
            put_roff(cb_option_explain(o).text);
        }
    }
    puts(".PP\n.EX");
    put_roff(usage->example ? usage->example : "");
    puts(".EE");
}

void cb_options_man_page(const cb_usage *const *commands) {
    puts(".TH COREBERT 1 \"\" \"" PACKAGE_STRING "\"\n"
         ".SH NAME\ncorebert \\- train BERT models on the CPU\n"
         ".SH SYNOPSIS\n.B corebert\n.I command\n[flags]\n"
         ".SH COMMANDS");
    for (; *commands; commands++)
        put_command(*commands);
    puts(".SH \"EXIT STATUS\"\n"
         "0 when done, 1 after a failure, 2 for wrong usage or bad input, 75 when training has "
         "stopped with\n"
         "work left, and 128 plus the signal when one has stopped it. The same command resumes a "
         "run.");
}

static void put_flags(const cb_usage *usage) {
    printf("    %s)\n        case $previous in\n", usage->name);
    for (const cb_option_group *group = usage->groups; group && group->title; group++) {
        for (const cb_option *o = group->options; o->name; o++) {
            if (o->type != CB_CHOICE)
                continue;
            printf("        --%s) words='", o->name);
            for (const char *const *choice = o->choices; *choice; choice++)
                printf("%s ", *choice);
            puts("' ;;");
        }
    }
    fputs("        *) [[ $current != -* ]] || words='--help", stdout);
    for (const cb_option_group *group = usage->groups; group && group->title; group++)
        for (const cb_option *o = group->options; o->name; o++)
            printf(" --%s", o->name);
    puts("' ;;\n        esac ;;");
}

// Where it has no words to offer, bash completes the names of files.
void cb_options_completion(const cb_usage *const *commands) {
    puts("_corebert() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]//_/-} "
         "words=''\n"
         "    case ${COMP_WORDS[1]} in");
    for (const cb_usage *const *usage = commands; *usage; usage++)
        put_flags(*usage);
    fputs("    esac\n    ((COMP_CWORD > 1)) || words='--help --version", stdout);
    for (; *commands; commands++)
        printf(" %s", (*commands)->name);
    puts("'\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
         "complete -o default -F _corebert corebert");
}
