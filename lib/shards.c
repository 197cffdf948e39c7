#include "lib/shards.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/data/pretrain/shards/cutting.h"
#include "core/io/json.h"
#include "tokenizer/open.h"

const char *const CB_OBJECTIVE_NAMES[] = {"mlm", "nsp", "sop", "bert", "albert", NULL};

int cb_objective_of(int choice) {
    return choice > CB_SOP ? choice - CB_SOP : choice;
}

cb_status cb_shards_list(cb_shards *s, const char *path, const char *dev, cb_error *err) {
    CB_TRY(cb_shard_folder_list(&s->folder, path, err));
    if (s->folder.subfolder[0] && !s->folder.manifest && !dev)
        cb_log(
            CB_WARNING,
            "%s: the folders in it, such as %s, are not read. Name the one that holds the shards.",
            path, s->folder.subfolder);
    if (dev)
        CB_TRY(cb_shard_folder_list(&s->dev_folder, dev, err));
    s->rows[CB_TRAIN_SHARDS].set = &s->folder.splits[CB_TRAIN_SHARDS];
    s->rows[CB_DEV_SHARDS].set =
        dev ? cb_shard_folder_scored(&s->dev_folder) : &s->folder.splits[CB_DEV_SHARDS];
    return CB_OK;
}

void cb_shards_free(cb_shards *s) {
    cb_shard_folder_free(&s->folder);
    cb_shard_folder_free(&s->dev_folder);
}

static cb_status compare_tokenizers(const cb_tokenizer *theirs, const char *folder,
                                    const cb_tokenizer *ours, const char *name, cb_error *err) {
    if (!ours || theirs->fingerprint == ours->fingerprint)
        return CB_OK;
    int32_t id = 0;
    while (id < CB_MAX(theirs->size, ours->size) &&
           strcmp(theirs->id_to_token(theirs, id), ours->id_to_token(ours, id)) == 0)
        id++;
    if (id < CB_MAX(theirs->size, ours->size))
        cb_error_set(err, "id %d is \"%.60s\" in the shards and \"%.60s\" there", id,
                     theirs->id_to_token(theirs, id), ours->id_to_token(ours, id));
    else
        cb_error_set(
            err, "the tokens are the same, but not the rules for case, accents or special tokens");
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s was prepared with another tokenizer than that of %s: %s. Prepare the text "
                   "again with --tokenizer %s.",
                   folder, name, err->message, name);
}

static cb_status check_folder(const cb_shard_folder *folder, const cb_tokenizer *ours,
                              const char *name, cb_error *err) {
    if (!folder->manifest)
        return CB_OK;
    cb_tokenizer *theirs;
    char ignored[CB_IGNORED_SIZE] = ""; // logged when the tokenizer in use was opened
    CB_TRY(cb_tokenizer_open_stored(folder->path, &theirs, ignored, err));
    const char *listed = cb_string_at(folder->manifest, "tokenizer");
    const cb_status status =
        listed && strcmp(listed, cb_checksum_of(theirs->fingerprint).text) == 0
            ? compare_tokenizers(theirs, folder->path, ours, name, err)
            : CB_FAIL(err, CB_BAD_INPUT,
                      "%s: the tokenizer's files are not those that the shards were made with. "
                      "Copy or prepare the folder again.",
                      folder->path);
    theirs->destroy(theirs);
    return status;
}

cb_status cb_shards_check_tokenizer(const cb_shards *s, const cb_tokenizer *tokenizer,
                                    const char *name, cb_error *err) {
    CB_TRY(check_folder(&s->folder, tokenizer, name, err));
    return check_folder(&s->dev_folder, tokenizer, name, err);
}

// HDF5 shards bring no tokenizer, but their rows start with its opening token.
static cb_status check_opening(cb_shard_set *set, const cb_model_files *files, cb_error *err) {
    int32_t ids[CB_MOST_ROW_TOKENS];
    cb_mark marks[CB_MOST_ROW_TOKENS];
    int32_t opening[2];
    for (size_t i = 0; i < 2; i++) {
        cb_example row;
        CB_TRY(cb_shard_set_read(set, i * (set->rows - 1), files->tokenizer->size,
                                 (cb_example_buffer){ids, marks, CB_MOST_ROW_TOKENS}, &row, err));
        opening[i] = ids[0];
    }
    if (opening[0] != opening[1] || opening[0] == files->tokenizer->cls_id)
        return CB_OK;
    cb_error_set(err,
                 "%s: its rows start with the id %d, and the tokenizer's with %d, so it was made "
                 "with another. Give the --model or --tokenizer that it was made for.",
                 set->shards->path, opening[0], files->tokenizer->cls_id);
    if (files->folder[0])
        return CB_BAD_INPUT;
    cb_log(CB_WARNING, "%s", err->message); // random weights can learn any ids
    return CB_OK;
}

cb_status cb_shards_fit(cb_shards *s, cb_shard_split split, const cb_model_files *files,
                        cb_masking masking, cb_error *err) {
    cb_masked_rows *rows = &s->rows[split];
    const cb_shard_totals *seen = &s->diagnostics.splits[split];
    const cb_shard_folder *folder =
        split == CB_DEV_SHARDS && s->dev_folder.path ? &s->dev_folder : &s->folder;
    const int positions = cb_config_longest(&files->config);
    if (rows->set->count == 0)
        return CB_OK;
    if (!rows->set->is_masked && !folder->manifest)
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: a shard needs the manifest and the tokenizer beside it. Name its folder.",
            folder->path);
    if (!rows->set->is_masked && files->tokenizer->mask_id < 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the tokenizer has no mask token. Prepare the text with one that has.",
                       folder->path);
    const json_int_t stated =
        folder->manifest ? cb_integer_at(folder->manifest, "max_length") : rows->set->longest;
    if (seen->longest > positions)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has rows of %d tokens, but the model holds only %d. Choose a model with "
                       "more positions, or prepare shorter rows.",
                       folder->path, seen->longest, positions);
    if (rows->set->is_masked)
        CB_TRY(check_opening(rows->set, files, err));
    rows->tokenizer = files->tokenizer;
    rows->masking = masking;
    rows->longest = seen->shards == rows->set->count ? seen->longest
                    : stated > 0                     ? (int)CB_MIN(stated, positions)
                                                     : positions;
    rows->mean_length = seen->rows > 0 ? (double)seen->tokens / (double)seen->rows : rows->longest;
    return CB_OK;
}

cb_scoring cb_shards_choose_heads(const cb_shards *s, bool has_pairs, cb_model_spec *spec) {
    spec->heads[0] =
        (cb_head_spec){&CB_MLM_HEAD, spec->config->vocabulary, .loss = CB_CROSS_ENTROPY};
    spec->heads[1] = (cb_head_spec){&CB_PAIR_HEAD, 2, .loss = CB_CROSS_ENTROPY};
    spec->head_count = 1 + has_pairs;
    for (const cb_masked_rows *rows = s->rows; rows < s->rows + CB_SHARD_SPLITS; rows++)
        if (rows->tokenizer)
            spec->heads[0].most_marks =
                CB_MAX(spec->heads[0].most_marks, cb_masked_most_marks(rows));
    return (cb_scoring){.is_masked = true, .has_pairs = has_pairs};
}
