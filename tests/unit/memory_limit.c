// The limit that holds while data is read.
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/text.h"
#include "tests/support/unit.h"

enum { SPARE = 48 << 20, BLOCK = 4096, MOST_BLOCKS = 2 * SPARE / BLOCK };

static char *blocks[MOST_BLOCKS];
static size_t granted;

static int set_limit(void **state) {
    (void)state;
    cb_memory_begin();
    cb_memory_set_limit(cb_memory_used() + SPARE, true);
    return 0;
}

// Goes on after a failure, as the items of a parallel-for do.
static cb_status take_blocks(void) {
    cb_status status = CB_OK;
    granted = 0;
    for (size_t i = 0; i < MOST_BLOCKS; i++) {
        blocks[i] = cb_allocate(BLOCK, 1, &err);
        granted += blocks[i] ? BLOCK : 0;
        status = blocks[i] ? status : CB_FAILED;
    }
    for (size_t i = 0; i < MOST_BLOCKS; i++)
        free(blocks[i]);
    return status;
}

static void small_allocations_add_up(void **state) {
    (void)state;
    assert_fails(
        CB_WITHIN_MEMORY("outer.csv", CB_WITHIN_MEMORY("rows.csv", take_blocks(), &err), &err),
        CB_BAD_INPUT, "rows.csv: this data needs more", "--memory-limit");
    assert_in_range(granted, SPARE / 2, SPARE + SPARE / 8);
    assert_ok(take_blocks());
}

static cb_status grow(cb_buffer *buffer, size_t size) {
    static const char block[BLOCK];
    while (buffer->size < size)
        CB_TRY(cb_buffer_append(buffer, block, BLOCK, &err));
    return CB_OK;
}

static void a_buffer_stops_at_the_limit(void **state) {
    (void)state;
    cb_buffer buffer = {0};
    assert_ok(CB_WITHIN_MEMORY("rows.csv", grow(&buffer, SPARE / 16), &err));
    assert_fails(CB_WITHIN_MEMORY("rows.csv", grow(&buffer, (size_t)2 * SPARE), &err), CB_BAD_INPUT,
                 "rows.csv");
    assert_true(buffer.capacity <= SPARE);
    cb_buffer_free(&buffer);
}

// As another thread of the process would, after the reading has begun.
static cb_status grow_beside_a_neighbour(cb_buffer *buffer) {
    const size_t size = (size_t)2 * SPARE;
    volatile char *neighbour = malloc(size);
    for (size_t at = 0; neighbour && at < size; at += BLOCK)
        neighbour[at] = 1;
    const cb_status status = neighbour ? grow(buffer, SPARE / 8) : CB_FAILED;
    free((void *)neighbour);
    return status;
}

static void the_rest_of_the_process_does_not_count(void **state) {
    (void)state;
    cb_buffer buffer = {0};
    assert_ok(CB_WITHIN_MEMORY("rows.csv", grow_beside_a_neighbour(&buffer), &err));
    cb_buffer_free(&buffer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_buffer_stops_at_the_limit, set_limit),
        cmocka_unit_test_setup(small_allocations_add_up, set_limit),
        cmocka_unit_test_setup(the_rest_of_the_process_does_not_count, set_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
