#include "lib/options/options.h"

#include <math.h>
#include <string.h>

#include "cli/arguments.h"
#include "lib/command.h"
#include "lib/options/style.h"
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
    {"batch-size", "N", "examples in a batch", CB_INTEGER, CB_FIELD(recipe, batch_size),
     .initial = "32", .least = 1, .most = 4096},
    {"seed", "N", "for all randomness", CB_INTEGER, CB_FIELD(recipe, seed)},
    {"lr", "X", "the learning rate", CB_NUMBER, CB_FIELD(recipe, lr), .most = INFINITY,
     .aliases = "learning_rate step-size"},
    {"shift", "X", "added", CB_NUMBER, CB_FIELD(recipe, shift), .least = -1, .most = 1},
    {"optimizer", "NAME", "the rule that turns each gradient into a change of the weights",
     CB_CHOICE, CB_FIELD(recipe, optimizer), .initial = "bertadam", .choices = optimizers},
    {0},
};

static const cb_option run_options[] = {
    {"output", "DIR", "the run folder", CB_STRING, CB_FIELD(settings, output)},
    {"delimiter", "CHARACTER-OR-TAB", "between columns", CB_CHARACTER,
     CB_FIELD(settings, delimiter)},
    {"dry-run", NULL, "write nothing", CB_SWITCH, CB_FIELD(settings, dry_run)},
    {"memory-limit", "SIZE", "at most", CB_SIZE, CB_FIELD(settings, memory_limit)},
    {0},
};

static const cb_option_group groups[] = {
    {"Recipe", recipe_options, offsetof(settings, recipe)}, {"Run", run_options, 0}, {0}};

static const cb_usage usage = {"train", .groups = groups};

static settings got;

static cb_status parse(cb_given given) {
    got = (settings){.recipe.seed = 7};
    return cb_options_parse(&usage, given, &got, &err);
}

#define PARSE(...) parse((const char *const[]){__VA_ARGS__, NULL})

static corebert_context *context;
static cb_arguments arguments;

// A command line of `corebert train`.
static cb_status split_words(char **words) {
    int count = 0;
    while (words[count])
        count++;
    cb_arguments_free(&arguments);
    arguments = (cb_arguments){context, .command = &CB_CLI_COMMANDS[0]};
    CB_TRY(cb_arguments_parse(&arguments, count, words, &err));
    return cb_arguments_finish(&arguments, &err);
}

#define SPLIT(...) split_words((char *[]){__VA_ARGS__, NULL})

// The status of a call on the context, with its message in `err`.
static cb_status called(corebert_status status) {
    return CB_FAIL(&err, (cb_status)status, "%s", corebert_error(context));
}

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
    assert_ok(PARSE("--batch_size", "8", "learning-rate", "2e-5", "dry_run", "true", "optimizer",
                    "SGD", "output", "--a=b", "--delimiter", "\\t"));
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
    assert_fails(PARSE("--output", ""), CB_BAD_INPUT, "--output takes DIR");
    assert_fails(PARSE("dry-run", "yes"), CB_BAD_INPUT, "dry-run takes true or false");
    assert_fails(PARSE("lr"), CB_BAD_INPUT, "\"lr\"", "has no value");
}

static void a_command_line_becomes_names_and_values(void **state) {
    (void)state;
    assert_ok(SPLIT("--batch_size=8", "--dry-run", "--json", "--output_dir=--a=b", "--seed", "-1",
                    "--gpu-ranks", "0", "1", "--comet"));
    const char *const wanted[] = {"--batch_size", "8",     "--dry-run",   "true",
                                  "--output",     "--a=b", "--seed",      "-1",
                                  "--gpu-ranks",  "0",     "--gpu-ranks", "1"};
    const size_t count = sizeof wanted / sizeof *wanted;
    for (size_t i = 0; i < count; i++)
        assert_string_equal(arguments.options[i], wanted[i]);
    assert_null(arguments.options[count]);
    assert_true(cb_arguments_is_on(&arguments, "json"));
    assert_fails(SPLIT("--dry-run=false"), CB_BAD_INPUT, "--dry-run takes no value");
}

static void a_missing_value_is_named(void **state) {
    (void)state;
    assert_fails(SPLIT("--lr"), CB_BAD_INPUT, "--lr needs a value");
    assert_fails(SPLIT("--output", "--dry-run"), CB_BAD_INPUT, "--output needs a value", "DIR");
}

static void a_wrong_flag_gets_the_nearest(void **state) {
    (void)state;
    assert_fails(SPLIT("--bacth-size=8"), CB_BAD_INPUT, "--bacth-size.", "mean --batch-size?");
    assert_fails(SPLIT("--batch", "8"), CB_BAD_INPUT, "mean --batch-size?");
    assert_fails(SPLIT("--lerning_rate", "1"), CB_BAD_INPUT, "mean --lr?");
    assert_fails(SPLIT("-seed", "1"), CB_BAD_INPUT, "mean --seed?");
    assert_fails(SPLIT("--zebra"), CB_BAD_INPUT, "no flag --zebra", "corebert train --help");

    char long_flag[5000] = {0};
    memset(long_flag, 'x', sizeof long_flag - 1);
    long_flag[0] = long_flag[1] = '-';
    assert_fails(SPLIT(long_flag), CB_BAD_INPUT, "no flag --xxx", "--help");
}

static void stray_words_are_refused(void **state) {
    (void)state;
    for (char **word = (char *[]){"data.csv", "", "-", "--", "-5", "=", NULL}; *word; word++)
        assert_fails(SPLIT("--dry-run", *word), CB_BAD_INPUT, "unexpected word", *word);
    assert_fails(SPLIT("seed=1"), CB_BAD_INPUT, "unexpected word", "mean --seed?");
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

static void messages_name_options_as_the_caller_does(void **state) {
    (void)state;
    const char *const options[] = {"max_lenght", "8", NULL};
    assert_fails(called(corebert_train(context, options)), CB_BAD_INPUT, "mean max-length?");
    corebert_set_option_style(context, COREBERT_UNDERSCORES);
    assert_fails(called(corebert_train(context, options)), CB_BAD_INPUT, "mean max_length?");
    corebert_set_option_style(context, COREBERT_FLAGS);
    assert_fails(called(corebert_train(context, options)), CB_BAD_INPUT, "mean --max-length?");
    corebert_set_option_style(context, COREBERT_HYPHENS);
}

static void the_users_text_is_not_restyled(void **state) {
    (void)state;
    const char *const given[] = {"data", "my --max-length runs/a.csv", NULL};
    const char *const cases[][2] = {
        {"--max-length's row (--batch-size 8) isn't --lr.",
         "max_length's row (batch_size 8) isn't lr."},
        {"my --max-length runs/a.csv: give --max-length.",
         "my --max-length runs/a.csv: give max_length."},
        {"'it's --lr', \"a --lr\" or `corebert train --lr 1`: --lr",
         "'it's --lr', \"a --lr\" or `corebert train --lr 1`: lr"},
        {"runs/--lr --lr.csv --lr/a a--lr --with-mpi -- 'cut --lr", NULL},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char message[128];
        snprintf(message, sizeof message, "%s", cases[i][0]);
        cb_restyle_options(message, COREBERT_UNDERSCORES, given);
        assert_string_equal(message, cases[i][cases[i][1] != NULL]);
    }
}

static void a_caller_can_list_and_check_options(void **state) {
    (void)state;
    assert_ok(called(corebert_options(context, "tune")));
    assert_non_null(strstr(corebert_result(context), "\"reduction-factor\""));
    assert_ok(called(corebert_check_option(context, "train", "learning_rate", "1e-3")));
    assert_non_null(strstr(corebert_result(context), "\"lr\""));
    assert_fails(called(corebert_check_option(context, "train", "lr", "fast")), CB_BAD_INPUT,
                 "lr takes a number");
    assert_fails(called(corebert_check_option(context, "train", "comet", NULL)), CB_BAD_INPUT,
                 "no option \"comet\"");
    assert_fails(called(corebert_options(context, "serve")), CB_BAD_INPUT, "no command");
}

static void the_library_reads_a_config_file_itself(void **state) {
    (void)state;
    const char *const faults[][2] = {
        {"seed: 1\nepoch: 2\n", ".yaml:2: train has no option \"epoch\". Did you mean epochs?"},
        {"seed: 1\nepochs: many\n", ".yaml:2: epochs takes a number"},
        {"config: other.yaml\n", ".yaml:1: one config file cannot name another"},
        {"model: scratch:tiny\ntrain: missing.csv\nno_shuffle: yes\n", "missing.csv"}};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        const char *const options[] = {"config", scratch_file("settings.yaml", faults[i][0]), NULL};
        assert_fails(called(corebert_train(context, options)), CB_BAD_INPUT, faults[i][1]);
    }
}

static void every_options_field_has_the_size_of_its_type(void **state) {
    (void)state;
    const size_t sizes[] = {[CB_SWITCH] = sizeof(bool),    [CB_STRING] = sizeof(const char *),
                            [CB_CHARACTER] = sizeof(char), [CB_INTEGER] = sizeof(int64_t),
                            [CB_NUMBER] = sizeof(double),  [CB_SIZE] = sizeof(uint64_t),
                            [CB_CHOICE] = sizeof(int),     [CB_LIST] = sizeof(cb_list)};
    for (const cb_command *const *command = CB_COMMANDS; *command; command++)
        for (const cb_option_group *group = (*command)->usage.groups; group->title; group++)
            for (const cb_option *o = group->options; o->name; o++)
                if (o->size != sizes[o->type])
                    fail_msg("%s --%s: its type takes %zu bytes, but its field has %zu",
                             (*command)->usage.name, o->name, sizes[o->type], o->size);
}

static int open_context(void **state) {
    (void)state;
    return !(context = corebert_context_new());
}

static int close_context(void **state) {
    (void)state;
    cb_arguments_free(&arguments);
    corebert_context_free(context);
    return 0;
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
        cmocka_unit_test(a_command_line_becomes_names_and_values),
        cmocka_unit_test(messages_name_options_as_the_caller_does),
        cmocka_unit_test(the_users_text_is_not_restyled),
        cmocka_unit_test(a_caller_can_list_and_check_options),
        cmocka_unit_test(the_library_reads_a_config_file_itself),
        cmocka_unit_test(every_options_field_has_the_size_of_its_type),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
