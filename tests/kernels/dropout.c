// Dropout, watched through a real model's calls to its backend. Each forward result is computed
// again in double precision, from the mask that core/dropout.h specifies and the configured rate.
#include "core/base/arithmetic.h"
#include "tests/kernels/rig.h"

enum { LAYERS = 2, SITES = 3 * LAYERS + 2, MOST_WIDTH = 69 };

typedef struct {
    int layer;
    cb_dropout_site kind;
    double rate;
    int64_t kept, all; // elements
    uint64_t places;   // a sum of hashes of the tokens that it was applied to
} site;

// In the order of a forward pass. A backward pass meets them in reverse.
static const site FORWARD_ORDER[SITES] = {
    {.layer = 0, CB_SITE_EMBEDDINGS, RIG_HIDDEN_DROPOUT},
    {.layer = 0, CB_SITE_ATTENTION, RIG_ATTENTION_DROPOUT},
    {.layer = 0, CB_SITE_PROJECTION, RIG_HIDDEN_DROPOUT},
    {.layer = 0, CB_SITE_FEED_FORWARD, RIG_HIDDEN_DROPOUT},
    {.layer = 1, CB_SITE_ATTENTION, RIG_ATTENTION_DROPOUT},
    {.layer = 1, CB_SITE_PROJECTION, RIG_HIDDEN_DROPOUT},
    {.layer = 1, CB_SITE_FEED_FORWARD, RIG_HIDDEN_DROPOUT},
    {.layer = 0, CB_SITE_HEAD, RIG_HEAD_DROPOUT},
};

static struct {
    cb_backend real;
    site sites[SITES];
    int step, calls;
} spy;

static cb_dropout dropout_of(const site *s, int step) {
    return cb_dropout_at(key_of(step), s->layer, s->kind, s->rate);
}

// Checks that the call is the next site's. Returns that site in a forward pass, and otherwise NULL.
static site *next_site(cb_dropout given, const cb_rows *rows) {
    const int call = spy.calls++ % (2 * SITES);
    site *s = &spy.sites[call < SITES ? call : 2 * SITES - 1 - call];
    const cb_dropout want = dropout_of(s, spy.step);
    assert_true(given.key == want.key);
    assert_near(given.threshold / 0x1p32, s->rate, 1e-9);
    assert_near(given.scale, 1 / (1 - s->rate), 1e-7);
    for (int i = 0; i < rows->count; i++)
        s->places += cb_random(rows->batch_row[i], rows->position[i]);
    return call < SITES ? s : NULL;
}

static double factor(site *s, const cb_rows *rows, int row, int element) {
    const cb_dropout token =
        cb_dropout_of_token(dropout_of(s, spy.step), rows->batch_row[row], rows->position[row]);
    const bool is_kept = cb_dropout_keeps(token, element);
    s->kept += is_kept;
    s->all++;
    return is_kept ? 1 / (1 - s->rate) : 0;
}

static float *row_of(cb_tensor tensor, int row) {
    return (float *)tensor.data + (size_t)row * tensor.columns;
}

static void watch_dropout(cb_backend *b, const cb_rows *rows, cb_dropout given, cb_tensor values) {
    site *s = next_site(given, rows);
    const int width = values.columns, count = rows->count * width;
    float *before = rig_memory(count, sizeof *before);
    memcpy(before, values.data, count * sizeof *before);
    spy.real.dropout(b, rows, given, values);
    for (int i = 0; s && i < count; i++)
        assert_near(row_of(values, 0)[i], before[i] * factor(s, rows, i / width, i % width), 1e-6);
}

static void check_normalized(const float *got, const double *sums, int width, double epsilon) {
    double mean = 0, variance = 0;
    for (int j = 0; j < width; j++)
        mean += sums[j] / width;
    for (int j = 0; j < width; j++)
        variance += (sums[j] - mean) * (sums[j] - mean) / width;
    for (int j = 0; j < width; j++)
        assert_near(got[j], (sums[j] - mean) / sqrt(variance + epsilon), 1e-5);
}

static void watch_dense_norm(cb_backend *b, const cb_rows *rows, const cb_dense *dense,
                             cb_dropout given, const cb_norm *norm, cb_tensor input,
                             cb_tensor residual, cb_tensor output) {
    site *s = next_site(given, rows);
    assert_non_null(s);
    cb_tensor linear = output;
    linear.data = rig_memory((size_t)rows->count * output.columns, sizeof(float));
    cb_dense_forward(b, rows, dense, input, linear);
    spy.real.dense_norm(b, rows, dense, given, norm, input, residual, output);
    for (int i = 0; s && i < rows->count; i++) {
        double sums[MOST_WIDTH];
        for (int j = 0; j < output.columns; j++)
            sums[j] = row_of(linear, i)[j] * factor(s, rows, i, j) + row_of(residual, i)[j];
        check_normalized(row_of(norm->normalized, i), sums, output.columns, norm->epsilon);
    }
}

static void check_head(site *s, const cb_attention *op, int sequence, int query, int head,
                       cb_tensor context) {
    const int size = op->query.columns / op->heads, column = head * size;
    const int first = op->keys->start[sequence], keys = op->keys->start[sequence + 1] - first;
    double mixed[MOST_WIDTH] = {0}, sum = 0;
    for (int k = 0; k < keys; k++) {
        const double score =
            dot(row_of(op->query, query) + column, row_of(op->key, first + k) + column, size);
        const double weight = exp(score / sqrt(size));
        const double kept = weight * factor(s, op->queries, query, head * keys + k);
        sum += weight;
        for (int j = 0; j < size; j++)
            mixed[j] += kept * row_of(op->value, first + k)[column + j];
    }
    for (int j = 0; j < size; j++)
        assert_near(row_of(context, query)[column + j], mixed[j] / sum, 1e-5);
}

static void watch_attend(cb_backend *b, const cb_attention *op, cb_tensor context) {
    site *s = next_site(op->dropout, op->queries);
    assert_non_null(s);
    spy.real.attend(b, op, context);
    for (int i = 0; s && i < op->queries->sequences; i++)
        for (int query = op->queries->start[i]; query < op->queries->start[i + 1]; query++)
            for (int head = 0; head < op->heads; head++)
                check_head(s, op, i, query, head, context);
}

static void watch_attend_backward(cb_backend *b, const cb_attention *op, cb_tensor d_context,
                                  cb_tensor d_query, cb_tensor d_key, cb_tensor d_value) {
    assert_null(next_site(op->dropout, op->queries));
    spy.real.attend_backward(b, op, d_context, d_query, d_key, d_value);
}

static void watch_norm_backward(cb_backend *b, const cb_rows *rows, const cb_norm *norm,
                                cb_dropout given, cb_tensor d_output, cb_tensor d_sum,
                                cb_tensor d_linear) {
    if (d_linear.data) // the embeddings' norm comes before its dropout
        assert_null(next_site(given, rows));
    spy.real.norm_backward(b, rows, norm, given, d_output, d_sum, d_linear);
}

static void watch_steps(int budget, int steps) {
    rig *r = rig_open((rig_options){.layers = LAYERS, .is_wide = true, .budget = budget});
    spy.real = *r->backend;
    spy.calls = 0;
    memcpy(spy.sites, FORWARD_ORDER, sizeof spy.sites);
    r->backend->dropout = watch_dropout;
    r->backend->dense_norm = watch_dense_norm;
    r->backend->attend = watch_attend;
    r->backend->attend_backward = watch_attend_backward;
    r->backend->norm_backward = watch_norm_backward;
    for (spy.step = 0; spy.step < steps; spy.step++)
        rig_gradients(r, spy.step);
    assert_int_equal(spy.calls % (2 * SITES), 0);
    rig_close(r);
}

// Within four standard deviations.
static void assert_share(int64_t count, int64_t all, double share) {
    assert_true(all >= 2000);
    assert_near((double)count / (double)all, share, 4 * sqrt(share * (1 - share) / (double)all));
}

static void every_site_keeps_its_share_and_scales_it(void **state) {
    (void)state;
    enum { STEPS = 6 };
    watch_steps(BATCH_TOKENS, STEPS);
    assert_int_equal(spy.calls, STEPS * 2 * SITES);
    for (const site *s = spy.sites; s < spy.sites + SITES; s++)
        assert_share(s->kept, s->all, 1 - s->rate);
}

static void masks_follow_the_row_of_the_whole_batch_in_any_micro_batches(void **state) {
    (void)state;
    uint64_t all_tokens = 0, first_tokens = 0;
    for (int row = 0; row < BATCH_ROWS; row++) {
        first_tokens += cb_random(row, 0);
        for (int position = 0; position < batch_of(0)->examples[row].length; position++)
            all_tokens += cb_random(row, position);
    }
    for (int budget = RIG_LONGEST; budget <= BATCH_TOKENS; budget += 45) {
        watch_steps(budget, 1);
        assert_true(spy.calls >= CB_CEIL_DIV(BATCH_TOKENS, budget) * 2 * SITES);
        // Once each way. From the last layer on, only the tokens that the head reads are computed.
        for (int i = 0; i < SITES; i++)
            assert_true(spy.sites[i].places == 2 * (i < SITES - 4 ? all_tokens : first_tokens));
    }
}

// Two masks of rate 1/2 agree on half of the elements.
static void assert_independent(cb_dropout a, cb_dropout b, uint32_t shift) {
    enum { ELEMENTS = 8192 };
    int agreed = 0;
    for (uint32_t i = 0; i < ELEMENTS; i++)
        agreed += cb_dropout_keeps(a, i) == cb_dropout_keeps(b, i + shift);
    assert_share(agreed, ELEMENTS, 0.5);
}

static void masks_differ_by_seed_step_layer_site_row_and_position(void **state) {
    (void)state;
    // Every way of raising some of the six by one, so that no two can stand in for each other.
    cb_dropout masks[64];
    for (int i = 0; i < 64; i++) {
        const uint64_t step_key = cb_dropout_step_key(i & 1, i >> 1 & 1);
        const cb_dropout at = cb_dropout_at(step_key, i >> 2 & 1, i >> 3 & 1, 0.5);
        masks[i] = cb_dropout_of_token(at, i >> 4 & 1, i >> 5);
        for (int earlier = 0; earlier < i; earlier++)
            assert_true(masks[i].key != masks[earlier].key);
        assert_independent(masks[0], masks[i], 1);
        if (i > 0)
            assert_independent(masks[0], masks[i], 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(every_site_keeps_its_share_and_scales_it),
        rig_test(masks_follow_the_row_of_the_whole_batch_in_any_micro_batches),
        rig_test(masks_differ_by_seed_step_layer_site_row_and_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
