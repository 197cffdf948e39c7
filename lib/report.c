// corebert report
#include "core/report/report.h"

#include "core/io/json.h"
#include "core/run/folder.h"
#include "lib/command.h"

typedef struct {
    cb_list runs;
    const char *output, *data;
    bool examples, overwrite;
} command;

static const cb_option OPTIONS[] = {
    {"runs", "DIR", "the runs' folders", CB_LIST, CB_FIELD(command, runs)},
    {"output", "FILE",
     "the page to write (default: " CB_REPORT_FILE " in the run's folder, or here for several)",
     CB_STRING, CB_FIELD(command, output)},
    {"overwrite", NULL, "replace a file that is not one of corebert's pages", CB_SWITCH,
     CB_FIELD(command, overwrite)},
    {"examples", NULL, "quote the rows of the worst mistakes, from the run's data file", CB_SWITCH,
     CB_FIELD(command, examples)},
    {"no-examples", NULL, "do not, which is the default", CB_SWITCH, CB_FIELD(command, examples),
     .negates = true},
    {"data", "FILE", "where that file is now, if it has moved", CB_STRING, CB_FIELD(command, data)},
    {0},
};

static const cb_option_group GROUPS[] = {{"Report", OPTIONS, 0}, {0}};

static cb_status run(cb_given given, cb_error *err) {
    command c = {0};
    char path[CB_PATH_SIZE];
    CB_TRY(cb_options_parse(&CB_REPORT.usage, given, &c, err));
    if (c.runs.count == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "no run was named. Give report one or more runs' folders.");
    if (c.data && (!c.examples || c.runs.count > 1))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--data names the file from which --examples quotes one run's rows. Give "
                       "one run's folder and --examples, or leave it out.");
    CB_TRY(cb_path_join(path, c.output || c.runs.count > 1 ? "" : c.runs.items[0],
                        c.output ? c.output : CB_REPORT_FILE, err));
    const cb_report report = {c.runs.items,         c.runs.count,      .examples = c.examples,
                              .moved_data = c.data, .is_output = true, .overwrite = c.overwrite};
    CB_TRY(cb_report_write(&report, path, err));
    if (!c.output && c.runs.count == 1 && !c.examples)
        CB_TRY(cb_run_remove_examples(c.runs.items[0], err));
    return cb_set_result(json_pack("{s:o}", "output", cb_json_string(path)), err);
}

const cb_command CB_REPORT = {{"report", .groups = GROUPS}, run};
