// The inside of a context. Its thread runs each call, so the thread tells which context it is for.
#ifndef CB_LIB_CONTEXT_H
#define CB_LIB_CONTEXT_H

#include <corebert.h>
#include <jansson.h>

#include "core/base/text.h"

typedef cb_status cb_call(void *argument, cb_error *err);

// Runs the function on the context's thread, and the callbacks on this one until it returns.
corebert_status cb_context_call(corebert_context *context, cb_call *function, void *argument);
// The same for a function that only frees: the last call's error and result stay.
void cb_context_clean_up(corebert_context *context, cb_call *function, void *argument);

// A model keeps its context alive, so that a garbage collector may free them in any order.
void cb_context_retain(corebert_context *context);
void cb_context_release(corebert_context *context);

// The rest is for that function.

// The call's options, whose values its messages must quote unchanged.
void cb_note_options(const char *const *options);
// Makes the value the call's result, and releases it.
cb_status cb_set_result(json_t *value, cb_error *err);
// Hands whole lines of a streamed result to the caller.
cb_status cb_send_output(cb_text lines, cb_error *err);

// The reason for which the call has been cancelled, or 0.
int cb_cancel_reason(void);
// Takes another rank's for its own.
void cb_adopt_cancel_reason(int reason);
// From now on the call answers a cancellation by saving its work, and corebert_cancel() says so.
void cb_save_when_cancelled(void);
// Likewise for a call that only has a file to remove, so that its reads are still cancelled.
void cb_clean_up_when_cancelled(void);

// What corebert_activity() reports. A step of 0 is none; so is a checkpoint of -1.
void cb_note_training(int64_t step, int64_t checkpoint_step);
void cb_note_kernels(const char *kernels);

#endif
