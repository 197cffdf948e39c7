// Pre-training's files: a corpus, and a folder of shards. HDF5's own parser is not ours to fuzz.
#include "lib/shards.h"

#include <string.h>

#include "core/data/pretrain/shards/prepare.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/letters.h"

static void fetch_rows(cb_shard_set *set, cb_masking masking) {
    cb_masked_rows rows = {set, &LETTERS, masking, .most_rows = 8, .longest = 64};
    cb_batch batch;
    const cb_source source = cb_masked_source(&rows);
    REQUIRE(cb_batch_start(&batch, source, 1, &err) == CB_OK);
    for (size_t row = 0; row < source.rows && is_taken(cb_batch_fetch(&batch, 0, row, 1, &err));
         row++)
        REQUIRE(batch.examples->mark_count <= cb_masked_most_marks(&rows));
    cb_batch_free(&batch);
}

static void read_shards(const char *path) {
    static cb_findings findings;
    cb_shards s = {0};
    cb_masking masking;
    findings.count = 0;
    if (is_taken(cb_shards_list(&s, path, NULL, &err))) {
        const cb_shard_audit audit = {s.rows[0].set, s.rows[1].set, .vocabulary = 256};
        REQUIRE(cb_audit_shards(&audit, &s.diagnostics, &findings, &err) == CB_OK);
        REQUIRE(cb_masking_of(&(cb_mask_settings){0}, s.folder.manifest, &masking, &err) == CB_OK);
        if (is_taken(cb_shard_set_examine(audit.train, &err)))
            fetch_rows(audit.train, masking);
    }
    cb_shards_free(&s);
}

static void cut(cb_text text, cb_pretraining_objective objective) {
    cb_cut_rows rows = {0};
    const cb_cutting cutting = {objective, 8 + text.size % 5, text.size % 2, 0.3};
    REQUIRE(cb_cut(&cutting, &LETTERS, text, text.size, &rows, &err) == CB_OK);
    for (size_t i = 0; i < rows.count; i++)
        REQUIRE(cb_cut_row(&rows, i).length >= 3 &&
                cb_cut_row(&rows, i).length <= cutting.max_length);
    cb_cut_rows_free(&rows);
}

static void read_corpus(const char *path) {
    cb_corpus corpus;
    cb_buffer text = {0};
    cb_text line;
    bool is_sound = is_taken(cb_corpus_open(&corpus, &path, 1, &(cb_layout){0}, &err));
    while (is_sound && (is_sound = is_taken(cb_corpus_next(&corpus, 32, &line, &err))) &&
           line.bytes && text.size < 1 << 16)
        REQUIRE(line.size <= 32 &&
                cb_buffer_printf(&text, &err, "%.*s\n", (int)line.size, line.bytes) == CB_OK);
    for (cb_pretraining_objective objective = CB_MLM; is_sound && objective <= CB_SOP; objective++)
        cut(cb_buffer_text(&text), objective);
    cb_buffer_free(&text);
    cb_corpus_close(&corpus);
}

void fuzz_shards(cb_text input) {
    if (input.size > 0 && memmem(input.bytes, input.size, "\x89HDF", 4))
        return;
    const char *folder = WRITE_PARTS(input, "corpus", CB_MANIFEST_FILE, "train-00000.shard");
    read_corpus(part_path("corpus"));
    read_shards(folder);
    read_shards(part_path("train-00000.shard"));
}
