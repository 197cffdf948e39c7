// What makes a run this run, and where it goes. A run is identified by its settings and by the
// contents of its data and model, never by their paths.
#ifndef CB_LIB_TRAIN_IDENTITY_H
#define CB_LIB_TRAIN_IDENTITY_H

#include "lib/train/inputs.h"

// Start from {0}.
typedef struct {
    json_t *settings; // as in run.json
    // Likewise: {"version": N, "settings": {FLAG: TEXT}}, for the flags that were left to us.
    json_t *defaults;
    bool has_earlier_defaults; // they are those of the release that started the run
    char output[CB_PATH_SIZE]; // --output, or a folder that is named for the run
} cb_identity;

// How a search adds to the identity. `identify` is called after each reading of the inputs, and
// gives a new object. `earlier_folder` is that of the run whose defaults are being tried, or NULL.
typedef struct {
    void *context;
    cb_status (*identify)(void *context, const cb_inputs *in, const char *earlier_folder,
                          json_t **more, cb_error *err);
} cb_identity_hook;

// Reads the inputs and identifies the run. If an earlier release started the same run, its defaults
// are put into `settings` first; finding that out can take several readings. `hook` may be NULL.
// Free the inputs and the identity whatever the result.
cb_status cb_read_and_identify(const cb_training_mode *mode, cb_train_settings *settings,
                               const cb_identity_hook *hook, cb_inputs *in, cb_identity *identity,
                               cb_error *err);
void cb_identity_free(cb_identity *identity);

// Whether the run was started with the first release's defaults.
bool cb_is_from_version_1(const cb_identity *identity);

#endif
