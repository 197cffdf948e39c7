#include "lib/predict/result_stream.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/io/output.h"
#include "core/run/split_file.h"
#include "lib/context.h"

void cb_result_stream_start(cb_result_stream *s) {
    if (s->path && (strcmp(s->path, "-") == 0 || cb_is_same_file(s->path, "/dev/stdout")))
        s->path = NULL;
    s->replaces = s->path && cb_is_file(s->path);
}

cb_status cb_result_stream_open(cb_result_stream *s, const cb_predictor *p, const char *data,
                                cb_result_test *is_own, void *context, cb_error *err) {
    if (!s->path)
        return CB_OK;
    CB_TRY(cb_split_file_check_output(p->files.folder, s->path, err));
    const size_t size = s->pending.size + (1 << 20); // for the header, or a first row
    char *start;
    CB_TRY(CB_NEW(start, size, err));
    const bool is_ours = is_own(context, cb_file_peek(s->path, start, size));
    free(start);
    const char *const inputs[] = {data, p->files.folder, p->names.tokenizer};
    CB_TRY(cb_output_open(&(cb_output){s->path, inputs, CB_COUNT(inputs), is_ours, s->overwrite},
                          &s->file, err));
    if (!s->file.in_place) // the caller must let us discard the partial file
        cb_clean_up_when_cancelled();
    return CB_OK;
}

cb_status cb_result_stream_flush(cb_result_stream *s, cb_error *err) {
    const cb_text text = cb_buffer_text(&s->pending);
    s->pending.size = 0;
    if (!s->path)
        return cb_send_output(text, err);
    CB_TRY(cb_writer_put(&s->file, text.bytes, text.size, err));
    if (s->file.in_place) // a pipe's reader may be waiting; closing reports a failure
        fflush(s->file.stream);
    return CB_OK;
}

cb_status cb_result_stream_close(cb_result_stream *s, cb_status status, size_t rows,
                                 const char *noun, cb_error *err) {
    if (status == CB_OK && rows == 0 && s->path && !s->file.in_place && !s->overwrite &&
        cb_is_taken(s->path))
        status = CB_FAIL(
            err, CB_BAD_INPUT,
            "the input has no rows, so %s keeps what it held. Check the input, or add --overwrite.",
            s->path);
    status = cb_writer_close(&s->file, status, err);
    cb_buffer_free(&s->pending);
    if (status != CB_OK || !s->path)
        return status;
    cb_log_progress_end();
    cb_log(CB_NOTE, "Wrote %s to %s%s.", cb_format_amount(rows, noun).text, s->path,
           s->replaces ? ", in place of what it held" : "");
    return CB_OK;
}
