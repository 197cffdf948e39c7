// Makes tokenizer.json's content from the files that came before it.
#include <string.h>

#include "tokenizer/roberta.h"
#include "tokenizer/spm/character_map.h"
#include "tokenizer/spm/model_file.h"
#include "tokenizer/unicode.h"

enum { LARGEST_FILE = 256 << 20 };

static cb_status read_beside(cb_tokenizer_files *files, const char *name, cb_buffer *content,
                             cb_error *err) {
    CB_TRY(cb_path_join(files->pipeline.path, files->folder, name, err));
    return cb_file_read(files->pipeline.path, LARGEST_FILE, content, err);
}

// Takes ownership of all three.
static json_t *pipeline_of(json_t *normalizer, json_t *pre_tokenizer, json_t *model) {
    return json_pack("{s:s, s:o, s:O, s:o, s:o}", "version", "1.0", "normalizer", normalizer,
                     "pre_tokenizer", pre_tokenizer, "decoder", pre_tokenizer, "model", model);
}

static json_t *list_merges(cb_text rest) {
    json_t *merges = json_array();
    while (rest.size > 0) {
        const char *end = memchr(rest.bytes, '\n', rest.size);
        const size_t size = end ? (size_t)(end - rest.bytes) + 1 : rest.size;
        const cb_text line = cb_text_trim((cb_text){rest.bytes, size});
        if (line.size > 0 && !cb_text_starts_with(line, cb_text_of("#version")))
            json_array_append_new(merges, cb_json_text(line));
        rest = (cb_text){rest.bytes + size, rest.size - size};
    }
    return merges;
}

cb_status cb_pipeline_of_merges(cb_tokenizer_files *files, cb_error *err) {
    char path[CB_PATH_SIZE];
    json_t *ids;
    cb_buffer lines = {0};
    CB_TRY(cb_path_join(path, files->folder, CB_TOKENIZER_FILES[CB_BPE_VOCABULARY], err));
    CB_TRY(cb_json_read(path, &ids, err));
    const cb_status status = read_beside(files, CB_TOKENIZER_FILES[CB_BPE_MERGES], &lines, err);
    files->pipeline.root = pipeline_of(json_null(),
                                       json_pack("{s:s, s:b, s:b}", "type", "ByteLevel",
                                                 "add_prefix_space", false, "trim_offsets", true),
                                       json_pack("{s:s, s:o, s:o}", "type", "BPE", "vocab", ids,
                                                 "merges", list_merges(cb_buffer_text(&lines))));
    cb_buffer_free(&lines);
    CB_TRY(status);
    return cb_json_memory(err);
}

// fairseq puts four special tokens in place of SentencePiece's three, and the mask at the end.
static json_t *list_pieces(const cb_spm *spm) {
    json_t *pieces = json_pack("[[s, f], [s, f], [s, f], [s, f]]", "<s>", 0.0, "<pad>", 0.0, "</s>",
                               0.0, "<unk>", 0.0);
    for (int32_t id = 3; id < cb_spm_size(spm); id++)
        json_array_append_new(pieces, json_pack("[o, o]", cb_json_text(cb_spm_piece(spm, id)),
                                                cb_json_number(cb_spm_score(spm, id))));
    json_array_append_new(pieces, json_pack("[s, f]", "<mask>", 0.0));
    return pieces;
}

static cb_status translate(cb_tokenizer_files *files, cb_text model, cb_buffer *map,
                           cb_error *err) {
    cb_spm *spm = NULL;
    const cb_status status = cb_spm_file_load(model, &spm, err);
    if (status != CB_OK)
        return CB_FAIL(err, status, "%s: this is no whole SentencePiece model: %.300s. " CB_REPAIR,
                       files->pipeline.path, err->message);
    json_t *pieces = list_pieces(spm);
    cb_spm_free(spm);
    const cb_status formatted = cb_spm_map_format(cb_spm_file_map(model), map, err);
    files->pipeline.root =
        pipeline_of(map->size ? json_pack("{s:s, s:s}", "type", "Precompiled",
                                          "precompiled_charsmap", map->bytes)
                              : json_null(),
                    json_pack("{s:s, s:s, s:s}", "type", "Metaspace", "replacement", CB_METASPACE,
                              "prepend_scheme", "always"),
                    json_pack("{s:s, s:i, s:o}", "type", "Unigram", "unk_id", 3, "vocab", pieces));
    CB_TRY(formatted);
    return cb_json_memory(err);
}

cb_status cb_pipeline_of_spm_model(cb_tokenizer_files *files, cb_error *err) {
    cb_buffer model = {0}, map = {0};
    cb_status status = read_beside(files, CB_TOKENIZER_FILES[CB_XLMR_MODEL], &model, err);
    if (status == CB_OK)
        status = translate(files, cb_buffer_text(&model), &map, err);
    cb_buffer_free(&model);
    cb_buffer_free(&map);
    return status;
}
