// Documents are gathered into blocks, by their content alone, and blocks go through a pipeline in
// groups. While one group is cut into rows, a work item reads the next and another writes the last.
#include "core/data/pretrain/shards/prepare.h"

#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/base/memory.h"
#include "core/base/random.h"
#include "core/base/thread_pool.h"
#include "core/io/json.h"

enum { BLOCK_BYTES = 96 << 10, BLOCKS_PER_THREAD = 8, MOST_BLOCKS = 96, MOST_SHARD_ROWS = 1 << 20 };
enum { READ, WRITE, CUT, STAGES };

typedef struct {
    cb_status status;
    cb_error err;
} outcome;

typedef struct {
    cb_buffer text;
    cb_shard_split split;
    uint64_t key;
    cb_cut_rows rows;
    uint64_t row_sum; // of their hashes
    outcome cut;
} block;

typedef struct {
    block blocks[MOST_BLOCKS];
    int count;
} block_group;

typedef struct {
    cb_buffer gathered; // for the next block
    cb_shard_writer writer;
    size_t shards, rows, tokens;
    int longest;
    uint64_t row_sum;
} split_state;

typedef struct {
    const cb_prepare_settings *settings;
    cb_corpus *corpus;
    cb_buffer document;
    cb_shard_split split; // of that document
    bool has_more_chunks, has_read_all;
    uint64_t documents, blocks_read;
    block_group groups[STAGES], *at[STAGES];
    outcome outcomes[CUT];
    split_state splits[CB_SHARD_SPLITS];
    cb_cut_rows totals; // only its counts of the documents
} preparer;

// Leaves a document's lines, each with a newline, or the next chunk of a long one.
static cb_status read_document(preparer *p, cb_error *err) {
    p->document.size = 0;
    p->has_more_chunks = true;
    for (cb_text line; p->has_more_chunks && p->document.size < CB_LONGEST_DOCUMENT / 2;) {
        CB_TRY(cb_corpus_next(p->corpus, CB_LONGEST_DOCUMENT, &line, err));
        CB_TRY(cb_buffer_append(&p->document, line.bytes ? line.bytes : "", line.size, err));
        CB_TRY(cb_buffer_append(&p->document, "\n", line.size > 0, err));
        p->has_read_all = !line.bytes;
        p->has_more_chunks = p->corpus->is_inside_line ||
                             (line.size > 0 && p->settings->cutting.objective != CB_MLM);
    }
    return CB_OK;
}

static void add_block(preparer *p, cb_shard_split split) {
    block *b = &p->at[READ]->blocks[p->at[READ]->count++];
    const cb_buffer spare = b->text;
    b->text = p->splits[split].gathered;
    b->split = split;
    b->key = cb_random(cb_random(p->settings->seed, CB_STREAM_PAIRS), p->blocks_read++);
    p->splits[split].gathered = (cb_buffer){spare.bytes, 0, spare.capacity};
}

// The hash of a document's first chunk decides its split, so equal ones share it.
static cb_status gather_document(preparer *p, cb_error *err) {
    const bool is_new = !p->has_more_chunks;
    CB_TRY(read_document(p, err));
    if (is_new && p->document.size == 0) {
        p->has_more_chunks = false;
        return CB_OK;
    }
    if (is_new) {
        const uint64_t key = cb_random(p->settings->seed, CB_STREAM_SPLIT);
        cb_rng rng = {.key = cb_hash(key, p->document.bytes, p->document.size)};
        p->split = cb_rng_uniform(&rng) < p->settings->held_out ? CB_DEV_SHARDS : CB_TRAIN_SHARDS;
        p->documents++;
    }
    cb_buffer *gathered = &p->splits[p->split].gathered;
    CB_TRY(cb_buffer_append(gathered, p->document.bytes, p->document.size, err));
    const bool is_full = gathered->size >= BLOCK_BYTES;
    CB_TRY(cb_buffer_append(gathered, "\n", is_full || !p->has_more_chunks, err));
    if (is_full)
        add_block(p, p->split);
    return CB_OK;
}

static cb_status read_group(preparer *p, cb_error *err) {
    const int wanted = CB_MIN(BLOCKS_PER_THREAD * cb_pool_threads(), MOST_BLOCKS - CB_SHARD_SPLITS);
    while (!p->has_read_all && p->at[READ]->count < wanted)
        CB_TRY(gather_document(p, err));
    for (cb_shard_split split = 0; p->has_read_all && split < CB_SHARD_SPLITS; split++)
        if (p->splits[split].gathered.size > 0)
            add_block(p, split);
    return CB_OK;
}

static void cut_block(const preparer *p, block *b) {
    b->cut.status = cb_cut(&p->settings->cutting, p->settings->tokenizer, cb_buffer_text(&b->text),
                           b->key, &b->rows, &b->cut.err);
    b->row_sum = 0;
    for (size_t i = 0; i < b->rows.count; i++) {
        const cb_example row = cb_cut_row(&b->rows, i);
        b->row_sum += cb_row_hash(&row);
    }
}

static cb_status shard_path(char *path, const preparer *p, cb_shard_split split, size_t index,
                            cb_error *err) {
    return cb_path_format(path, err, "%s/%s-%05zu" CB_SHARD_EXTENSION, p->settings->folder,
                          CB_SHARD_SPLIT_NAMES[split], index);
}

static cb_status write_row(preparer *p, cb_shard_split split, cb_example row, cb_error *err) {
    split_state *s = &p->splits[split];
    if (!s->writer.file.stream) {
        char path[CB_PATH_SIZE];
        CB_TRY(shard_path(path, p, split, s->shards++, err));
        CB_TRY(cb_shard_writer_open(&s->writer, path, p->settings->tokenizer->size, err));
    }
    CB_TRY(cb_shard_writer_put(&s->writer, &row, err));
    s->tokens += row.length;
    s->longest = CB_MAX(s->longest, row.length);
    const bool is_full =
        s->writer.tokens >= p->settings->shard_tokens || s->writer.rows == MOST_SHARD_ROWS;
    return is_full ? cb_shard_writer_close(&s->writer, CB_OK, err) : CB_OK;
}

static cb_status write_group(preparer *p, cb_error *err) {
    for (const block *b = p->at[WRITE]->blocks; b < p->at[WRITE]->blocks + p->at[WRITE]->count; b++)
        for (size_t i = 0; i < b->rows.count; i++)
            CB_TRY(write_row(p, b->split, cb_cut_row(&b->rows, i), err));
    return CB_OK;
}

static void run_work_item(void *context, size_t item, int thread) {
    preparer *p = context;
    (void)thread;
    if (item < CUT)
        p->outcomes[item].status =
            (item == READ ? read_group : write_group)(p, &p->outcomes[item].err);
    else
        cut_block(p, &p->at[CUT]->blocks[item - CUT]);
}

static cb_status propagate(const outcome *o, cb_error *err) {
    return o->status == CB_OK ? CB_OK : CB_FAIL(err, o->status, "%s", o->err.message);
}

// Rows are counted where they are made, so that the verification is independent of the writing.
static void count_block(preparer *p, const block *b) {
    p->splits[b->split].rows += b->rows.count;
    p->splits[b->split].row_sum += b->row_sum;
    p->totals.same_document_pairs += b->rows.same_document_pairs;
    p->totals.tokens += b->rows.tokens;
    p->totals.unknown_tokens += b->rows.unknown_tokens;
    p->totals.unpaired += b->rows.unpaired;
}

static cb_status run_pipeline(preparer *p, cb_error *err) {
    for (int stage = 0; stage < STAGES; stage++)
        p->at[stage] = &p->groups[stage];
    while (!p->has_read_all || p->at[CUT]->count + p->at[WRITE]->count > 0) {
        block_group *cut = p->at[CUT], *written = p->at[WRITE];
        cb_parallel_for(CUT + cut->count, run_work_item, p);
        CB_TRY(propagate(&p->outcomes[READ], err));
        CB_TRY(propagate(&p->outcomes[WRITE], err));
        for (const block *b = cut->blocks; b < cut->blocks + cut->count; b++) {
            CB_TRY(propagate(&b->cut, err));
            count_block(p, b);
        }
        written->count = 0;
        p->at[WRITE] = cut, p->at[CUT] = p->at[READ], p->at[READ] = written;
        cb_log_progress("preparing", cb_corpus_share(p->corpus), "%s", "");
        CB_TRY(cb_check_cancelled());
    }
    return CB_OK;
}

// Takes the shard's rows off those that were made, and lists it.
static cb_status read_back(cb_shard *shard, split_state *unseen, json_t *list, cb_error *err) {
    int32_t ids[CB_MOST_ROW_TOKENS];
    uint64_t hash;
    CB_TRY(cb_shard_open_checked(shard, err));
    for (size_t i = 0; i < shard->rows; i++) {
        cb_example row;
        CB_TRY(shard->format->read(shard, i, (cb_example_buffer){ids, NULL, CB_MOST_ROW_TOKENS},
                                   &row, err));
        unseen->row_sum -= cb_row_hash(&row);
        unseen->rows--;
    }
    CB_TRY(cb_file_hash(shard->path, &hash, err));
    const cb_checksum checksum = cb_checksum_of(hash);
    json_array_append_new(list,
                          json_pack("{s:s, s:I, s:s}", "file", cb_path_name(shard->path), "rows",
                                    (json_int_t)shard->rows, "checksum", checksum.text));
    return CB_OK;
}

static cb_status verify_split(const preparer *p, cb_shard_split split, json_t *manifest,
                              cb_error *err) {
    split_state unseen = p->splits[split];
    const cb_checksum row_sum = cb_checksum_of(unseen.row_sum);
    json_object_set_new(manifest, CB_SHARD_SPLIT_NAMES[split],
                        json_pack("{s:I, s:I, s:i, s:s, s:[]}", "rows", (json_int_t)unseen.rows,
                                  "tokens", (json_int_t)unseen.tokens, "longest", unseen.longest,
                                  "row_sum", row_sum.text, "shards"));
    json_t *list =
        json_object_get(json_object_get(manifest, CB_SHARD_SPLIT_NAMES[split]), "shards");
    for (size_t i = 0; i < unseen.shards; i++) {
        char path[CB_PATH_SIZE];
        CB_TRY(cb_check_cancelled());
        CB_TRY(shard_path(path, p, split, i, err));
        cb_shard shard = {.path = path, .format = &CB_NATIVE_SHARD};
        const cb_status status = read_back(&shard, &unseen, list, err);
        cb_shard_close(&shard);
        CB_TRY(status);
    }
    if (unseen.rows != 0 || unseen.row_sum != 0)
        return CB_FAIL(err, CB_FAILED,
                       "%s: the %s shards do not hold the rows that were written to them. Check "
                       "the disk, and prepare them again.",
                       p->settings->folder, CB_SHARD_SPLIT_NAMES[split]);
    return cb_json_memory(err);
}

static cb_status describe(const preparer *p, json_t *manifest, cb_error *err) {
    const cb_checksum hash = cb_checksum_of(p->corpus->hash);
    if (p->splits[CB_TRAIN_SHARDS].rows == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the corpus yields no rows to train on. Give --corpus more text%s.",
                       p->corpus->files.items[0],
                       p->splits[CB_DEV_SHARDS].rows > 0 ? ", or a smaller --held-out" : "");
    json_object_set_new(manifest, "corpus",
                        json_pack("{s:s, s:I, s:I, s:I, s:I, s:I, s:I}", "hash", hash.text, "bytes",
                                  (json_int_t)p->corpus->bytes, "documents",
                                  (json_int_t)p->documents, "tokens", (json_int_t)p->totals.tokens,
                                  "unknown_tokens", (json_int_t)p->totals.unknown_tokens,
                                  "unpaired_documents", (json_int_t)p->totals.unpaired,
                                  "false_pairs_within_a_document",
                                  (json_int_t)p->totals.same_document_pairs));
    for (cb_shard_split split = 0; split < CB_SHARD_SPLITS; split++)
        CB_TRY(verify_split(p, split, manifest, err));
    return CB_OK;
}

cb_status cb_prepare_shards(const cb_prepare_settings *settings, cb_corpus *corpus,
                            json_t *manifest, cb_error *err) {
    preparer *p;
    CB_TRY(CB_NEW(p, 1, err));
    p->settings = settings, p->corpus = corpus;
    cb_status status = CB_WITHIN_MEMORY(corpus->files.items[0], run_pipeline(p, err), err);
    for (split_state *s = p->splits; s < p->splits + CB_SHARD_SPLITS; s++) {
        status = cb_shard_writer_close(&s->writer, status, err);
        cb_buffer_free(&s->gathered);
    }
    for (block_group *w = p->groups; w < p->groups + STAGES; w++) {
        for (block *b = w->blocks; b < w->blocks + MOST_BLOCKS; b++) {
            cb_buffer_free(&b->text);
            cb_cut_rows_free(&b->rows);
        }
    }
    if (status == CB_OK)
        status = describe(p, manifest, err);
    cb_buffer_free(&p->document);
    free(p);
    return status;
}
