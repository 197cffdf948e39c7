#include "lib/options/options.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "core/io/file.h"
#include "tests/support/unit.h"

typedef struct {
    int64_t batch_size, seed;
    double lr, shift;
    int optimizer;
} recipe;

typedef struct {
    const char *output;
    char delimiter;
    bool dry_run;
    uint64_t memory_limit;
    recipe recipe;
} settings;

static const char *const optimizers[] = {"adamw", "bertadam", "sgd", NULL};

static const cb_option recipe_options[] = {
    {"batch-size", "N", "examples in a batch", CB_INTEGER, offsetof(recipe, batch_size),
     .initial = "32", .least = 1, .most = 4096},
    {"seed", "N", "for all randomness", CB_INTEGER, .offset = offsetof(recipe, seed)},
    {"lr", "X", "the learning rate", CB_NUMBER, offsetof(recipe, lr), .most = INFINITY,
     .aliases = "learning_rate step-size"},
    {"shift", "X", "added", CB_NUMBER, offsetof(recipe, shift), .least = -1, .most = 1},
    {"optimizer", "NAME", "the rule that turns each gradient into a change of the weights",
     CB_CHOICE, offsetof(recipe, optimizer), .initial = "bertadam", .choices = optimizers},
    {0},
};

static const cb_option run_options[] = {
    {"output", "DIR", "the run folder", CB_STRING, .offset = offsetof(settings, output)},
    {"delimiter", "CHARACTER-OR-TAB", "between columns", CB_CHARACTER,
     .offset = offsetof(settings, delimiter)},
    {"dry-run", NULL, "write nothing", CB_SWITCH, .offset = offsetof(settings, dry_run)},
    {"memory-limit", "SIZE", "at most", CB_SIZE, .offset = offsetof(settings, memory_limit)},
    {0},
};

static const cb_option_group groups[] = {
    {"Recipe", recipe_options, offsetof(settings, recipe)}, {"Run", run_options, 0}, {0}};

static const cb_usage usage = {
    "train", "--output DIR [flags]", "Fine-tune a model.",
    "corebert train --output runs/a-folder-with-a-long-name --batch-size 16 --optimizer sgd "
    "--dry-run\ncorebert train",
    .groups = groups};

static settings got;

static cb_status parse_words(char **words) {
    int count = 0;
    while (words[count])
        count++;
    got = (settings){.recipe.seed = 7};
    static cb_arguments arguments; // which the settings point into
    cb_arguments_free(&arguments);
    CB_TRY(cb_arguments_parse(&arguments, &usage, count, words, &err));
    return cb_options_parse(&usage, count > 0 ? (cb_given)arguments.items : (cb_given)words, &got,
                            &err);
}

#define PARSE(...) parse_words((char *[]){__VA_ARGS__, NULL})

static void initial_values_are_set_and_other_fields_kept(void **state) {
    (void)state;
    assert_ok(PARSE(NULL));
    assert_int_equal(got.recipe.batch_size, 32);
    assert_int_equal(got.recipe.optimizer, 1);
    assert_int_equal(got.recipe.seed, 7);
    assert_false(got.dry_run);
}

static void every_spelling_is_taken(void **state) {
    (void)state;
    assert_ok(PARSE("--batch_size", "8", "--learning-rate=2e-5", "--dry_run", "--optimizer", "SGD",
                    "--output=--a=b", "--delimiter", "\\t"));
    assert_int_equal(got.recipe.batch_size, 8);
    assert_near(got.recipe.lr, 2e-5, 0);
    assert_true(got.dry_run);
    assert_int_equal(got.recipe.optimizer, 2);
    assert_string_equal(got.output, "--a=b");
    assert_int_equal(got.delimiter, '\t');

    assert_ok(PARSE("--lr", "1", "--step_size", "3", "--shift", "-.5", "--seed",
                    "-9007199254740993", "--output", "-", "--delimiter", ";"));
    assert_near(got.recipe.lr, 3, 0);
    assert_near(got.recipe.shift, -0.5, 0);
    assert_true(got.recipe.seed == -9007199254740993);
    assert_string_equal(got.output, "-");
    assert_int_equal(got.delimiter, ';');
}

static void sizes_are_decimal_or_binary(void **state) {
    (void)state;
    const struct {
        char *text;
        uint64_t bytes;
    } sizes[] = {{"4G", 4000000000}, {"4Gi", 4294967296}, {"1.5gb", 1500000000},
                 {"2MiB", 2097152},  {"512", 512},        {"1T", 1000000000000}};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        assert_ok(PARSE("--memory-limit", sizes[i].text));
        assert_int_equal(got.memory_limit, sizes[i].bytes);
    }
    for (char **bad = (char *[]){"G", "4X", "-4G", "0", "4Gig", "4 G", "1e30T", NULL}; *bad; bad++)
        assert_fails(PARSE("--memory-limit", *bad), CB_BAD_INPUT, "--memory-limit", "4Gi", *bad);
}

static void bad_values_are_explained(void **state) {
    (void)state;
    for (char **bad = (char *[]){"0", "-1", "4097", "1.5", "8x", " 8", "", NULL}; *bad; bad++)
        assert_fails(PARSE("--batch_size", *bad), CB_BAD_INPUT,
                     "--batch_size takes a whole number from 1 to 4096", *bad);
    for (char **bad = (char *[]){"nan", "inf", "1e999", "0x1", "-1", "1,5", NULL}; *bad; bad++)
        assert_fails(PARSE("--lr", *bad), CB_BAD_INPUT, "a number of at least 0", *bad);
    assert_fails(PARSE("--seed", "99999999999999999999"), CB_BAD_INPUT, "a whole number, not");
    assert_fails(PARSE("--optimizer", "adam"), CB_BAD_INPUT, "adamw, bertadam or sgd",
                 "Did you mean adamw?");
    assert_fails(PARSE("--delimiter", "ab"), CB_BAD_INPUT, "one ASCII character");
    assert_fails(PARSE("--output="), CB_BAD_INPUT, "--output takes DIR");
    assert_fails(PARSE("--dry-run=false"), CB_BAD_INPUT, "--dry-run takes no value");
}

static void a_missing_value_is_named(void **state) {
    (void)state;
    assert_fails(PARSE("--lr"), CB_BAD_INPUT, "--lr needs a value");
    assert_fails(PARSE("--output", "--dry-run"), CB_BAD_INPUT, "--output needs a value", "DIR");
}

static void a_wrong_flag_gets_the_nearest(void **state) {
    (void)state;
    assert_fails(PARSE("--bacth-size=8"), CB_BAD_INPUT, "--bacth-size.", "mean --batch-size?");
    assert_fails(PARSE("--batch", "8"), CB_BAD_INPUT, "mean --batch-size?");
    assert_fails(PARSE("--lerning_rate", "1"), CB_BAD_INPUT, "mean --lr?");
    assert_fails(PARSE("-seed", "1"), CB_BAD_INPUT, "mean --seed?");
    assert_fails(PARSE("--zebra"), CB_BAD_INPUT, "no flag --zebra", "corebert train --help");

    char long_flag[5000] = {0};
    memset(long_flag, 'x', sizeof long_flag - 1);
    long_flag[0] = long_flag[1] = '-';
    assert_fails(PARSE(long_flag), CB_BAD_INPUT, "no flag --xxx", "--help");
}

static void stray_words_are_refused(void **state) {
    (void)state;
    for (char **word = (char *[]){"data.csv", "", "-", "--", "-5", "=", NULL}; *word; word++)
        assert_fails(PARSE("--dry-run", *word), CB_BAD_INPUT, "unexpected word", *word);
    assert_fails(PARSE("seed=1"), CB_BAD_INPUT, "unexpected word", "mean --seed?");
}

static void nearest_is_close_or_nothing(void **state) {
    (void)state;
    const char *const commands[] = {"pretrain", "train", "eval", "predict", NULL};
    assert_string_equal(cb_nearest("trian", commands), "train");
    assert_string_equal(cb_nearest("evaluate", commands), "eval");
    assert_string_equal(cb_nearest("PRED", commands), "predict");
    assert_null(cb_nearest("serve", commands));
    assert_null(cb_nearest("", commands));
}

static void help_is_folded_to_80_columns(void **state) {
    (void)state;
    assert_true(cb_arguments_want_help(2, (char *[]){"--bad", "-h"}));
    assert_true(cb_arguments_want_help(1, (char *[]){"--help"}));
    assert_false(cb_arguments_want_help(1, (char *[]){"--output=--help"}));

    const char *path = scratch_file("help.txt", "");
    FILE *page = fopen(path, "w");
    assert_non_null(page);
    fflush(stdout);
    const int saved = dup(STDOUT_FILENO);
    dup2(fileno(page), STDOUT_FILENO);
    cb_options_help(&usage);
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    fclose(page);

    cb_buffer help = {0};
    assert_ok(cb_file_read(path, 1 << 16, &help, &err));
    assert_string_equal(
        help.bytes,
        "Usage: corebert train --output DIR [flags]\n\nFine-tune a model.\n\nRecipe:\n"
        "  --batch-size N            examples in a batch (default: 32)\n"
        "  --seed N                  for all randomness\n"
        "  --lr X                    the learning rate\n"
        "  --shift X                 added\n"
        "  --optimizer NAME          the rule that turns each gradient into a change of\n"
        "                            the weights: adamw, bertadam or sgd (default:\n"
        "                            bertadam)\n\nRun:\n"
        "  --output DIR              the run folder\n"
        "  --delimiter CHARACTER-OR-TAB\n"
        "                            between columns\n"
        "  --dry-run                 write nothing\n"
        "  --memory-limit SIZE       at most\n\nExample:\n"
        "  corebert train --output runs/a-folder-with-a-long-name --batch-size 16 \\\n"
        "      --optimizer sgd --dry-run\n"
        "  corebert train\n");
    cb_buffer_free(&help);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(initial_values_are_set_and_other_fields_kept),
        cmocka_unit_test(every_spelling_is_taken),
        cmocka_unit_test(sizes_are_decimal_or_binary),
        cmocka_unit_test(bad_values_are_explained),
        cmocka_unit_test(a_missing_value_is_named),
        cmocka_unit_test(a_wrong_flag_gets_the_nearest),
        cmocka_unit_test(stray_words_are_refused),
        cmocka_unit_test(nearest_is_close_or_nothing),
        cmocka_unit_test(help_is_folded_to_80_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
