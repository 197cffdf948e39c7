// What steers a run: its command line, its config file, and the files in its folder.
#include <string.h>

#include "cli/arguments.h"
#include "cli/terminal/console.h"
#include "core/base/arithmetic.h"
#include "core/io/hub/name.h"
#include "core/io/json.h"
#include "core/report/report.h"
#include "core/run/split_file.h"
#include "lib/command.h"
#include "lib/train/job.h"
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

// A config file, and then a word on each line.
void fuzz_options(cb_text input) {
    static cb_job job;
    const cb_text yaml = next_part(&input);
    char *definition = cb_text_copy(yaml, &err), *text = cb_text_copy(input, &err), *rest = text;
    char *words[64] = {"--model-definition", definition};
    int count = yaml.size > 0 ? 2 : 0;
    cb_console_be_quiet();
    while (rest && *rest && count < (int)CB_COUNT(words))
        check_name(words[count++] = strsep(&rest, "\n"));
    for (int pretrains = 0; pretrains < 2; pretrains++) {
        job = (cb_job){.kind = pretrains ? &CB_PRETRAINING : &CB_FINE_TUNING};
        cb_arguments arguments = {0};
        if (is_taken(cb_arguments_parse(&arguments, job.kind->usage, count, words, &err)) &&
            count > 0)
            is_taken(cb_job_take_settings(&job, job.kind->usage, (cb_given)arguments.items, &err));
        is_taken(cb_job_read_phases(&job, &err));
        free(job.phases);
        cb_config_file_free(&job.config);
        cb_arguments_free(&arguments);
    }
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
        is_taken(cb_run_state_parse(&state, json_object_get(json, "state"), "state.json", &err));
    json_decref(json);
}
