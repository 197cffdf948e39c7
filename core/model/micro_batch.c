#include "core/model/micro_batch.h"

#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

// The arrays in `indices`, each of budget + 1 entries: the three lookups, then four for each set
// of rows.
enum { WORDS, POSITIONS, TYPES, LOOKUPS };
enum { START, BATCH_ROW, POSITION, SOURCE, ARRAYS_PER_SET };
enum { TOKENS, WANTED, FIRST_HEAD, SETS = FIRST_HEAD + CB_MAX_HEADS };
enum { ARRAYS = LOOKUPS + SETS * ARRAYS_PER_SET };

cb_status cb_micro_batch_declare(cb_micro_batch *mb, cb_registry *registry,
                                 const cb_head_spec *heads, int head_count, cb_error *err) {
    const size_t budget = registry->max_rows;
    mb->config = registry->config;
    mb->budget = registry->max_rows;
    cb_declare_tensor(registry, &mb->indices, CB_I32, ARRAYS);
    mb->indices.capacity++;
    CB_TRY(CB_NEW(mb->host_indices, ARRAYS * (budget + 1), err));
    for (int h = 0; h < head_count; h++)
        CB_TRY(CB_NEW(mb->host_targets[h], budget * cb_target_columns(heads[h]), err));
    CB_TRY(CB_NEW(mb->host_scores, 2 * budget, err));
    return CB_NEW(mb->wanted_rows, budget, err);
}

void cb_micro_batch_free(cb_micro_batch *mb) {
    free(mb->host_indices);
    for (int h = 0; h < CB_MAX_HEADS; h++)
        free(mb->host_targets[h]);
    free(mb->host_scores);
    free(mb->wanted_rows);
    *mb = (cb_micro_batch){0};
}

int cb_micro_batch_take(const cb_example *examples, int count, int budget, int most_marks) {
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += examples[i].length;
    const int64_t even_size =
        total > budget ? CB_CEIL_DIV(total, CB_CEIL_DIV(total, budget)) : total;
    int taken = 0;
    for (int tokens = 0, marks = 0; taken < count && tokens < even_size; taken++) {
        tokens += examples[taken].length;
        marks += examples[taken].mark_count;
        if (tokens > budget || marks > most_marks)
            break;
    }
    return taken;
}

static int32_t *array_of(const cb_micro_batch *mb, int32_t *indices, int array) {
    return indices + (size_t)array * (mb->budget + 1);
}

static int32_t *set_array(const cb_micro_batch *mb, int32_t *indices, int set, int array) {
    return array_of(mb, indices, LOOKUPS + set * ARRAYS_PER_SET + array);
}

// A micro-batch being filled, on the host.
typedef struct {
    cb_micro_batch *mb;
    int counts[SETS];
    int batch_row;
} packer;

static int add_row(packer *p, int set, int position, int source) {
    int32_t *indices = p->mb->host_indices;
    const int row = p->counts[set]++;
    set_array(p->mb, indices, set, BATCH_ROW)[row] = p->batch_row;
    set_array(p->mb, indices, set, POSITION)[row] = position;
    set_array(p->mb, indices, set, SOURCE)[row] = source;
    return row;
}

static void add_tokens(packer *p, const cb_example *example) {
    const cb_micro_batch *mb = p->mb;
    const cb_config *config = mb->config;
    for (int i = 0, position = config->first_position; i < example->length; i++) {
        const int row = add_row(p, TOKENS, i, p->counts[TOKENS]);
        const bool is_padding =
            config->family->counts_from_padding && example->ids[i] == config->padding_id;
        array_of(mb, mb->host_indices, WORDS)[row] = example->ids[i];
        array_of(mb, mb->host_indices, POSITIONS)[row] =
            is_padding ? config->padding_id : position++;
        array_of(mb, mb->host_indices, TYPES)[row] =
            i >= example->first_length && config->types > 1;
    }
}

static void add_selections(packer *p, const cb_example *example, const cb_head *heads,
                           int head_count) {
    const cb_micro_batch *mb = p->mb;
    const int first_token = p->counts[TOKENS] - example->length;
    int32_t *wanted_rows = mb->wanted_rows, *positions[CB_MAX_HEADS];
    int picks[CB_MAX_HEADS];
    for (int i = 0; i < example->length; i++)
        wanted_rows[i] = -1;
    for (int h = 0; h < head_count; h++) {
        const int row = p->counts[FIRST_HEAD + h];
        positions[h] = set_array(mb, mb->host_indices, FIRST_HEAD + h, POSITION) + row;
        picks[h] = heads[h].spec.kind->pick_rows(&heads[h], example, positions[h],
                                                 mb->host_targets[h] +
                                                     (size_t)row * heads[h].targets.columns);
        for (int n = 0; n < picks[h]; n++)
            wanted_rows[positions[h][n]] = 0;
    }
    for (int i = 0; i < example->length; i++)
        if (wanted_rows[i] == 0)
            wanted_rows[i] = add_row(p, WANTED, i, first_token + i);
    for (int h = 0; h < head_count; h++)
        for (int n = 0; n < picks[h]; n++)
            add_row(p, FIRST_HEAD + h, positions[h][n], wanted_rows[positions[h][n]]);
}

static cb_rows uploaded_rows(const packer *p, int set, int sequences) {
    int32_t *indices = p->mb->indices.data;
    return (cb_rows){.count = p->counts[set],
                     .sequences = sequences,
                     .start = set_array(p->mb, indices, set, START),
                     .batch_row = set_array(p->mb, indices, set, BATCH_ROW),
                     .position = set_array(p->mb, indices, set, POSITION),
                     .source = set_array(p->mb, indices, set, SOURCE)};
}

void cb_micro_batch_load(cb_micro_batch *mb, cb_backend *backend, cb_share share, int first,
                         int count, const cb_head *heads, int head_count) {
    const cb_example *examples = share.examples + first;
    packer p = {.mb = mb};
    for (int i = 0; i < count; i++) {
        p.batch_row = share.batch_rows ? share.batch_rows[first + i] : first + i;
        add_tokens(&p, &examples[i]);
        add_selections(&p, &examples[i], heads, head_count);
        for (int set = 0; set < SETS; set++)
            set_array(mb, mb->host_indices, set, START)[i + 1] = p.counts[set];
    }

    backend->upload(backend, mb->indices, mb->host_indices,
                    sizeof(int32_t) * ARRAYS * (mb->budget + 1));
    mb->words = array_of(mb, mb->indices.data, WORDS);
    mb->positions = array_of(mb, mb->indices.data, POSITIONS);
    mb->types = array_of(mb, mb->indices.data, TYPES);
    mb->tokens = uploaded_rows(&p, TOKENS, count);
    mb->wanted = uploaded_rows(&p, WANTED, count);
    for (int h = 0; h < head_count; h++) {
        mb->of_head[h] = uploaded_rows(&p, FIRST_HEAD + h, count);
        backend->upload(backend, heads[h].targets, mb->host_targets[h],
                        sizeof(float) * mb->of_head[h].count * heads[h].targets.columns);
    }
}
