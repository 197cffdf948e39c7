// Hides the optimizer's memory traffic behind the next forward pass. The matrices' work items form
// a queue, in the order of the layers. While a thread multiplies by one matrix, it prefetches and
// updates later ones, a block at a time. Whatever is needed before its turn is finished on the
// spot. No bit depends on when a weight is updated, or by which thread.
#include "cpu/state.h"

enum {
    BLOCK_INPUTS = 2 * CB_MICRO_TILE_MOST, // of a panel: its state has to wait in L2
    MOST_SPANS = 5,
    MOST_PACED_ROWS = 512, // a taller GEMM has time to spare, so the update ends early
    LINE_WORDS = 16,       // a micro-kernel prefetches at most one cache line in a step
};

// To prefetch for each weight that a GEMM multiplies by. A weight has up to four words of state,
// and the rest lets the update gain on the forward pass.
static const double WORDS_PER_WEIGHT = 6;

// A thread's place in the queue. Start from {0}.
struct cb_update_cursor {
    _Alignas(64) cb_overlap overlap;
    cb_cpu *cpu;
    float words_per_step;
    const cb_update_item *item; // NULL if it has none
    int panel, input;           // where the block starts
    cb_span spans[MOST_SPANS];  // of the block, still to prefetch
    int span_count;
};

const size_t CB_UPDATE_CURSOR_SIZE = sizeof(cb_update_cursor);

static int block_end(const cb_update_cursor *c) {
    const cb_storage *s = c->item->storage;
    const int width = s->ukernel->columns;
    return CB_MIN(c->input + BLOCK_INPUTS / width * width, s->param->columns);
}

static void update_block(cb_update_cursor *c) {
    const cb_storage *s = c->item->storage;
    const int end = block_end(c);
    cb_cpu_update_panel(c->cpu, s, c->panel, c->input, end);
    c->span_count = 0;
    c->input = end < s->param->columns ? end : 0;
    if (c->input == 0 && ++c->panel == cb_end_unit(c->item))
        c->item = NULL;
}

// Unless it is past the end, or was not deferred.
static void start_item(cb_update_cursor *c, size_t index) {
    if (index < c->cpu->update_item_count && cb_is_deferred(&c->cpu->update_items[index])) {
        c->item = &c->cpu->update_items[index];
        c->panel = c->item->first_unit;
    }
}

static void list_spans(cb_update_cursor *c) {
    const cb_storage *s = c->item->storage;
    const int width = s->ukernel->columns, weights = (block_end(c) - c->input) * width;
    for (const cb_view *buffer = s->buffers; buffer < s->buffers + CB_PARAM_BUFFERS; buffer++)
        if (buffer->data)
            c->spans[c->span_count++] =
                (cb_span){cb_view_at(*buffer, c->panel, (size_t)c->input * width).data,
                          cb_steps_of(buffer->type, weights)};
    const cb_type type = s->forward.type;
    const size_t first = c->panel * s->forward.stride + cb_steps_of(type, c->input * width);
    if (type != CB_F32)
        c->spans[c->span_count++] = (cb_span){s->forward.words + first, cb_steps_of(type, weights)};
    if (s->remainders)
        c->spans[c->span_count++] = (cb_span){s->remainders + first, cb_steps_of(type, weights)};
}

static cb_span advance(cb_overlap *overlap, int steps) {
    cb_update_cursor *c = (cb_update_cursor *)overlap;
    if (c->span_count == 0) {
        if (c->item)
            update_block(c);
        while (!c->item && c->cpu->claimed_items < c->cpu->update_item_count)
            start_item(c, c->cpu->claimed_items++);
        if (!c->item)
            return (cb_span){0};
        list_spans(c);
    }
    cb_span *rest = &c->spans[c->span_count - 1];
    const int most = CB_ROUND_UP((int)(c->words_per_step * (float)steps) + 1, LINE_WORDS);
    const cb_span next = {rest->words, CB_MIN(rest->count, most)};
    *rest = (cb_span){rest->words + next.count, rest->count - next.count};
    c->span_count -= rest->count == 0;
    return next;
}

double cb_cpu_pace_update(cb_cpu *cpu, const cb_micro_kernel *ukernel, int rows, double weights) {
    // A burst of prefetches stalls its thread. That pays only where the threads would otherwise all
    // wait for the memory's bandwidth at once.
    const bool pays = ukernel->spreads_prefetch || cpu->cursor_count > 2;
    if (!pays || cpu->claimed_items >= cpu->update_item_count)
        return 0;
    // A step's weights are multiplied once for each tile of rows, in calls of which most prefetch.
    const double step_weights = cb_depth_of_step(ukernel->type) * ukernel->columns;
    const double calls = (1 - 1.0 / CB_OVERLAP_CALLS) * rows / ukernel->rows;
    const double haste = fmax(1, (double)rows / MOST_PACED_ROWS);
    const double pace = fmin(haste * WORDS_PER_WEIGHT * step_weights / calls, LINE_WORDS);
    for (cb_update_cursor *c = cpu->cursors; c < cpu->cursors + cpu->cursor_count; c++)
        c->overlap.advance = advance, c->cpu = cpu, c->words_per_step = (float)pace;
    return 2 * sizeof(cb_word) * pace * calls * weights / step_weights; // as much is written back
}

cb_overlap *cb_cpu_overlap_of(const cb_cpu *cpu, int thread) {
    return &cpu->cursors[thread].overlap;
}

// Its work items are the cursors, and then the queue's from `first` on.
typedef struct {
    cb_cpu *cpu;
    size_t first;
} finish_job;

static void finish_item(void *context, size_t index, int thread) {
    const finish_job *j = context;
    cb_cpu *cpu = j->cpu;
    (void)thread;
    const size_t cursors = cpu->cursor_count;
    cb_update_cursor whole = {.cpu = cpu}, *c = index < cursors ? &cpu->cursors[index] : &whole;
    if (c == &whole)
        start_item(c, j->first + index - cursors);
    while (c->item)
        update_block(c);
    cpu->kernels.stream_fence();
}

// Those before `end`. A cursor may be left with a later one.
static void finish_items(cb_cpu *cpu, size_t end) {
    if (end <= cpu->updated_items)
        return;
    const size_t first = CB_MIN(cpu->claimed_items, end);
    bool is_needed = false;
    cb_work work = {.name = "optimizer step"};
    for (const cb_update_cursor *c = cpu->cursors; c < cpu->cursors + cpu->cursor_count; c++)
        is_needed |= c->item && c->item < cpu->update_items + end;
    for (size_t i = first; i < end; i++)
        work.bytes += cb_is_deferred(&cpu->update_items[i]) ? cpu->update_items[i].bytes : 0;
    work.memory_bytes = work.bytes;
    if (is_needed || work.bytes > 0)
        cb_parallel_work(work, cpu->cursor_count + end - first, finish_item,
                         &(finish_job){cpu, first});
    cpu->claimed_items = CB_MAX(cpu->claimed_items, end);
    cpu->updated_items = end;
}

void cb_cpu_finish_update_of(cb_cpu *cpu, const cb_storage *matrix) {
    finish_items(cpu, matrix->end_item);
}

void cb_cpu_finish_update(cb_cpu *cpu) {
    finish_items(cpu, cpu->update_item_count);
}
