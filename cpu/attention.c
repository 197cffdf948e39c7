// Attention over packed sequences. A task is one head of one sequence. It goes through the queries
// a band at a time, so only a band's scores ever exist; the backward pass computes them again.
#include "cpu/state.h"

enum { BAND = 48 }; // queries

// One head of one sequence, in fp32 in a thread's scratch. D and K are the head size and the number
// of keys, padded; what the padding holds reaches no result.
typedef struct {
    const cb_kernels *kernels;
    const cb_attention *op;
    int head, size, padded_size;
    int first_query, queries;
    int first_key, keys, padded_keys;
    float scale;
    float *key, *value, *d_key, *d_value; // [keys][D]
    float *key_t, *value_t;               // [size][K]
    float *query, *context;               // [BAND][D]
    float *scores, *d_scores;             // [BAND][K]
} head;

typedef struct {
    const cb_cpu *cpu;
    const cb_attention *op;
    cb_tensor context, d_query, d_key, d_value; // backward, `context` is its gradient
} job;

size_t cb_cpu_attention_scratch(int max_length, int head_size) {
    const size_t keys = CB_ROUND_UP(max_length, CB_PAD), size = CB_ROUND_UP(head_size, CB_PAD);
    return 6 * keys * size + 2 * BAND * (size + keys);
}

static head find_head(const job *j, size_t task, int thread) {
    const cb_attention *op = j->op;
    const size_t sequence = task / op->heads;
    head h = {.kernels = &j->cpu->kernels,
              .op = op,
              .head = (int)(task % op->heads),
              .size = op->query.columns / op->heads,
              .first_query = op->queries->start[sequence],
              .first_key = op->keys->start[sequence]};
    h.queries = op->queries->start[sequence + 1] - h.first_query;
    h.keys = op->keys->start[sequence + 1] - h.first_key;
    h.padded_size = CB_ROUND_UP(h.size, CB_PAD);
    h.padded_keys = CB_ROUND_UP(h.keys, CB_PAD);
    h.scale = 1 / sqrtf((float)h.size);

    const size_t matrix = (size_t)h.padded_keys * h.padded_size;
    h.key = cb_scratch_of(j->cpu, thread);
    h.value = h.key + matrix;
    h.key_t = h.value + matrix;
    h.value_t = h.key_t + matrix;
    h.d_key = h.value_t + matrix;
    h.d_value = h.d_key + matrix;
    h.query = h.d_value + matrix;
    h.context = h.query + BAND * h.padded_size;
    h.scores = h.context + BAND * h.padded_size;
    h.d_scores = h.scores + BAND * h.padded_keys;
    return h;
}

static cb_view columns_of_head(const head *h, cb_tensor tensor, int row) {
    return cb_view_at(cb_view_of(tensor), row, (size_t)h->head * h->size);
}

static void copy(const head *h, cb_view to, cb_view from, int rows) {
    h->kernels->map(&(cb_map){.input = from, .output = to},
                    (cb_block){.rows = rows, .columns = h->size});
}

static void fetch(const head *h, float *to, cb_tensor from, int row, int rows) {
    copy(h, cb_view_of_floats(to, h->padded_size), columns_of_head(h, from, row), rows);
}

static void put(const head *h, cb_tensor to, int row, int rows, const float *from) {
    copy(h, columns_of_head(h, to, row), cb_view_of_floats(from, h->padded_size), rows);
}

static void transpose_keys(const head *h, float *to, const float *from) {
    h->kernels->transpose((cb_word *)to, h->padded_keys, (const cb_word *)from, h->padded_size,
                          h->keys, h->size);
}

// scores[rows][K] = band[rows][D] * transposed[D][K]
static void against_keys(const head *h, float *scores, const float *band, const float *transposed,
                         int rows) {
    h->kernels->multiply_small(scores, (cb_strided){band, h->padded_size, 1}, transposed, rows,
                               h->padded_keys, h->size, false);
}

// band[rows][D] = weights[rows][K] * matrix[K][D]
static void mix_keys(const head *h, float *band, const float *weights, const float *matrix,
                     int rows) {
    h->kernels->multiply_small(band, (cb_strided){weights, h->padded_keys, 1}, matrix, rows,
                               h->padded_size, h->keys, false);
}

// matrix[K][D] += weights[rows][K]' * band[rows][D]
static void spread_to_keys(const head *h, float *matrix, const float *weights, const float *band,
                           int rows) {
    h->kernels->multiply_small(matrix, (cb_strided){weights, 1, h->padded_keys}, band, h->keys,
                               h->padded_size, rows, true);
}

static cb_dropout dropout_of(const head *h, int query) {
    const cb_rows *queries = h->op->queries;
    return cb_dropout_of_token(h->op->dropout, queries->batch_row[query], queries->position[query]);
}

static float *log_sum_of(const head *h, int query) {
    return (float *)h->op->log_sum.data + (size_t)query * h->op->heads + h->head;
}

static head start_head(const job *j, size_t task, int thread) {
    const head h = find_head(j, task, thread);
    // All at once, so that the waits for memory overlap.
    const cb_tensor by_key[] = {j->op->key, j->op->value, j->d_key, j->d_value};
    const cb_tensor by_query[] = {j->op->query, j->context, j->d_query};
    for (size_t i = 0; i < CB_COUNT(by_key) && by_key[i].data; i++)
        cb_view_prefetch(columns_of_head(&h, by_key[i], h.first_key), CB_MIN(h.keys, BAND), h.size);
    for (size_t i = 0; i < CB_COUNT(by_query) && by_query[i].data; i++)
        cb_view_prefetch(columns_of_head(&h, by_query[i], h.first_query), CB_MIN(h.queries, BAND),
                         h.size);
    fetch(&h, h.key, j->op->key, h.first_key, h.keys);
    fetch(&h, h.value, j->op->value, h.first_key, h.keys);
    transpose_keys(&h, h.key_t, h.key);
    return h;
}

static void forward_task(void *context, size_t task, int thread) {
    const job *j = context;
    const head h = start_head(j, task, thread);
    for (int done = 0; done < h.queries; done += BAND) {
        const int first = h.first_query + done, rows = CB_MIN(BAND, h.queries - done);
        fetch(&h, h.query, j->op->query, first, rows);
        against_keys(&h, h.scores, h.query, h.key_t, rows);
        for (int i = 0; i < rows; i++)
            *log_sum_of(&h, first + i) =
                h.kernels->softmax(h.scores + i * h.padded_keys, h.keys, h.scale,
                                   dropout_of(&h, first + i), h.head * h.keys);
        mix_keys(&h, h.context, h.scores, h.value, rows);
        put(&h, j->context, first, rows, h.context);
    }
}

static void backward_task(void *context, size_t task, int thread) {
    const job *j = context;
    const head h = start_head(j, task, thread);
    transpose_keys(&h, h.value_t, h.value);
    memset(h.d_key, 0, sizeof(float) * h.keys * h.padded_size);
    memset(h.d_value, 0, sizeof(float) * h.keys * h.padded_size);
    for (int done = 0; done < h.queries; done += BAND) {
        const int first = h.first_query + done, rows = CB_MIN(BAND, h.queries - done);
        float *d_context = h.context, *d_query = h.context; // one after the other
        fetch(&h, h.query, j->op->query, first, rows);
        fetch(&h, d_context, j->context, first, rows);
        against_keys(&h, h.scores, h.query, h.key_t, rows);
        against_keys(&h, h.d_scores, d_context, h.value_t, rows);
        for (int i = 0; i < rows; i++)
            h.kernels->softmax_backward(
                h.scores + i * h.padded_keys, h.d_scores + i * h.padded_keys, h.keys, h.scale,
                *log_sum_of(&h, first + i), dropout_of(&h, first + i), h.head * h.keys);
        spread_to_keys(&h, h.d_value, h.scores, d_context, rows);
        spread_to_keys(&h, h.d_key, h.d_scores, h.query, rows);
        mix_keys(&h, d_query, h.d_scores, h.key, rows);
        put(&h, j->d_query, first, rows, d_query);
    }
    put(&h, j->d_key, h.first_key, h.keys, h.d_key);
    put(&h, j->d_value, h.first_key, h.keys, h.d_value);
}

// Of one product of queries with keys.
static double product_flops(const cb_attention *op) {
    const int32_t *queries = op->queries->start, *keys = op->keys->start;
    double pairs = 0;
    for (int i = 0; i < op->keys->sequences; i++)
        pairs += (double)(queries[i + 1] - queries[i]) * (keys[i + 1] - keys[i]);
    return 2 * pairs * op->query.columns;
}

static void attend(cb_backend *backend, const cb_attention *op, cb_tensor context) {
    job j = {.cpu = cb_cpu_of(backend), .op = op, .context = context};
    cb_parallel_work((cb_work){"attention, forward", .flops = 2 * product_flops(op)},
                     (size_t)op->keys->sequences * op->heads, forward_task, &j);
}

static void attend_backward(cb_backend *backend, const cb_attention *op, cb_tensor d_context,
                            cb_tensor d_query, cb_tensor d_key, cb_tensor d_value) {
    job j = {cb_cpu_of(backend), op, d_context, d_query, d_key, d_value};
    cb_parallel_work((cb_work){"attention, backward", .flops = 5 * product_flops(op)},
                     (size_t)op->keys->sequences * op->heads, backward_task, &j);
}

void cb_cpu_fill_attention(cb_backend *backend) {
    backend->attend = attend;
    backend->attend_backward = attend_backward;
}
