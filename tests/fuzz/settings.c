// What steers a run: its command line, its config file, and the files in its folder.
#include <string.h>

#include "cli/compat/compat.h"
#include "cli/terminal/console.h"
#include "core/base/arithmetic.h"
#include "core/io/hub/name.h"
#include "core/io/json.h"
#include "core/report/report.h"
#include "core/run/checkpoint.h"
#include "core/run/folder.h"
#include "core/run/split_file.h"
#include "lib/command.h"
#include "lib/train/settings.h"
#include "tests/fuzz/fuzz.h"

// A name must stay inside the hub's cache.
static void check_name(const char *word) {
    cb_hub_name name;
    char etag[CB_ETAG_SIZE];
    if (is_taken(cb_hub_name_parse(word, &name, &err)))
        REQUIRE(!strstr(name.repository, "..") && !strstr(name.revision, "..") &&
                name.revision[0] != '/');
    if (cb_etag_parse(word, etag))
        REQUIRE(etag[0] && etag[0] != '.' && !strchr(etag, '/'));
}

static void read_settings(const cb_usage *usage, int count, char *const *words) {
    static corebert_context *context;
    static cb_train_settings settings;
    REQUIRE(context || (context = corebert_context_new()));
    cb_arguments arguments = {context, .command = CB_CLI_COMMANDS};
    while (strcmp(arguments.command->name, usage->name) != 0)
        arguments.command++;
    if (is_taken(cb_arguments_parse(&arguments, count, words, &err)) &&
        is_taken(cb_compat_translate(&arguments, &err)) &&
        is_taken(cb_arguments_finish(&arguments, &err))) {
        cb_recipe *phases = NULL;
        if (is_taken(cb_train_settings_read(&settings, usage, arguments.options, &err)))
            is_taken(cb_phases_read(settings.phases, &settings.recipe, &phases, &err));
        free(phases);
        cb_train_settings_free(&settings);
    }
    cb_arguments_free(&arguments);
}

// A config file, and then a word on each line.
void fuzz_options(cb_text input) {
    const cb_text yaml = next_part(&input);
    char *definition = cb_text_copy(yaml, &err), *text = cb_text_copy(input, &err), *rest = text;
    char *words[64] = {"--config-text", definition};
    int count = yaml.size > 0 ? 2 : 0;
    cb_console_be_quiet();
    while (rest && *rest && count < (int)CB_COUNT(words))
        check_name(words[count++] = strsep(&rest, "\n"));
    read_settings(&CB_TRAIN.usage, count, words);
    read_settings(&CB_PRETRAIN.usage, count, words);
    free(definition);
    free(text);
}

static void report_on(const char *folder) {
    const char *folders[] = {folder, folder};
    is_taken(cb_report_write(&(cb_report){folders, .count = 2}, "/dev/null", &err));
    is_taken(cb_report_write(&(cb_report){folders, 2, .examples = true}, "/dev/null", &err));
}

static void read_split(const char *folder) {
    json_t *split = NULL;
    cb_record rows[] = {{.row = 0}, {.row = 1}, {.row = 3}};
    if (is_taken(cb_split_file_read(folder, &split, &err)))
        is_taken(cb_split_file_select(split, CB_DEV_SPLIT, "--data",
                                      &(cb_records){"rows", rows, .count = CB_COUNT(rows)}, &err));
    json_decref(split);
}

void fuzz_run(cb_text input) {
    const char *folder =
        WRITE_PARTS(input, CB_RUN_FILE, "checkpoint/step-1/state.json", CB_SUMMARY_FILE,
                    CB_DETAILS_FILE, CB_LOG_FILE, CB_SETTINGS_YAML, CB_SPLIT_FILE);
    report_on(folder);
    read_split(folder);
    json_t *settings = json_pack("{s:{s:s}, s:f}", "model", "hash", "0", "lr", 1e-3);
    cb_run_folder run = {0};
    is_taken(cb_run_folder_check(
        &run, folder, &(cb_run_identity){settings, (const char *const[]){NULL}, .overwrite = false},
        &err));
    cb_run_folder_close(&run);
    json_decref(settings);

    cb_checkpoints checkpoints;
    cb_run_state state;
    is_taken(cb_checkpoints_open(&checkpoints, folder, &state, &err));
    cb_checkpoints_close(&checkpoints);
    // A fuzzer cannot forge the checksum, though a person could.
    json_t *json = NULL;
    if (is_taken(cb_json_read(part_path("checkpoint/step-1/state.json"), &json, &err)))
        is_taken(cb_run_state_parse(&state, json, "state.json", &err));
    json_decref(json);
}
