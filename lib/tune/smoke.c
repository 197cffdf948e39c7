// The inputs of --smoke-test.
#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/io/folder.h"
#include "core/io/output.h"
#include "lib/tune/tuner.h"

static cb_status format_rows(cb_buffer *rows, cb_error *err) {
    static const char *const moods[] = {"fine", "dull", "lovely", "poor", "great", "awful"};
    static const char *const things[] = {"film", "book", "song", "meal",
                                         "trip", "game", "talk", "room"};
    static const char *const times[] = {"today", "yesterday", "again", "once", "at last"};
    CB_TRY(cb_buffer_printf(rows, err, "text,label\n"));
    for (size_t m = 0; m < CB_COUNT(moods); m++)
        for (size_t i = 0; i < CB_COUNT(things) * CB_COUNT(times); i++)
            CB_TRY(cb_buffer_printf(rows, err, "a %s %s %s,%s\n", moods[m],
                                    things[i % CB_COUNT(things)], times[i / CB_COUNT(things)],
                                    m % 2 ? "bad" : "good"));
    return CB_OK;
}

static cb_status write_rows(const char *path, cb_text rows, bool overwrite, cb_error *err) {
    char start[64];
    cb_writer writer;
    const bool is_ours =
        cb_text_equal(cb_file_peek(path, start, sizeof start), (cb_text){rows.bytes, sizeof start});
    CB_TRY(cb_output_open(&(cb_output){path, .is_ours = is_ours, .overwrite = overwrite}, &writer,
                          err));
    return cb_writer_close(&writer, cb_writer_put(&writer, rows.bytes, rows.size, err), err);
}

cb_status cb_tuner_make_smoke_inputs(cb_tuner *t, cb_error *err) {
    cb_train_settings *s = &t->settings;
    char *path = t->smoke_data;
    cb_log(
        CB_NOTE,
        "This is a smoke test, on made-up rows and a tiny random model: its scores mean nothing.");
    s->output = s->output ? s->output : "runs/smoke-test";
    s->model = "scratch:tiny", s->tokenizer = s->positive_label = NULL;
    s->data = (cb_data_settings){.data = path, .split_seed = s->data.split_seed};
    s->columns = (cb_column_settings){0};
    s->tuning.trials = s->tuning.trials ? s->tuning.trials : 4;
    CB_TRY(cb_folder_create(s->output, err));
    CB_TRY(cb_path_join(path, s->output, "smoke-test.csv", err));
    cb_buffer rows = {0};
    cb_status status = format_rows(&rows, err);
    if (status == CB_OK)
        status = write_rows(path, cb_buffer_text(&rows), s->overwrite, err);
    cb_buffer_free(&rows);
    return status;
}
