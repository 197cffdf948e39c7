// json PATH... < FILE: for each JSON value in the input, prints on one line what the paths lead to.
// A path is keys and indexes between dots; "." is the whole, and a final ":keys" lists an object's
// keys. A slash stands for a dot within a key. Fractions get six digits.
#include <ctype.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *follow(json_t *value, char *path) {
    for (char *step = strtok(path, "."); step; step = strtok(NULL, ".")) {
        for (char *slash; (slash = strchr(step, '/'));)
            *slash = '.';
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_get(value, step);
    }
    return value;
}

static void print_value(const json_t *value) {
    if (!value)
        fputs("absent", stdout);
    else if (json_is_string(value))
        fputs(json_string_value(value), stdout);
    else if (json_is_real(value))
        printf("%.6g", json_real_value(value));
    else
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(6));
}

static void print_path(json_t *root, const char *given) {
    char path[256];
    snprintf(path, sizeof path, "%s", given);
    char *keys = strstr(path, ":keys");
    if (!keys) {
        print_value(follow(root, path));
        return;
    }
    *keys = '\0';
    json_t *object = follow(root, path), *member;
    const char *key, *separator = "";
    json_object_foreach(object, key, member) {
        printf("%s%s", separator, key);
        separator = " ";
    }
}

static bool has_more(void) {
    int next;
    do
        next = getchar();
    while (isspace(next));
    return ungetc(next, stdin) != EOF;
}

int main(int argc, char **argv) {
    while (has_more()) {
        json_error_t problem;
        json_t *root = json_loadf(stdin, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &problem);
        if (!root) {
            printf("not JSON: %s\n", problem.text);
            return 1;
        }
        for (int i = 1; i < argc; i++) {
            print_path(root, argv[i]);
            putchar(i + 1 < argc ? ' ' : '\n');
        }
        json_decref(root);
    }
    return 0;
}
