// The limit that holds while data is read.
#include <stdlib.h>

#include "core/base/memory.h"
#include "core/base/text.h"
#include "tests/support/unit.h"

enum { ROOM = 48 << 20, PIECE = 4096, MOST_PIECES = 2 * ROOM / PIECE };

static char *pieces[MOST_PIECES];
static size_t granted;

static int set_limit(void **state) {
    (void)state;
    cb_memory_set_limit(cb_resident_bytes() + ROOM, true);
    return 0;
}

// Goes on after a failure, as the tasks of a parallel-for do.
static cb_status take_pieces(void) {
    cb_status status = CB_OK;
    granted = 0;
    for (size_t i = 0; i < MOST_PIECES; i++) {
        pieces[i] = cb_allocate(PIECE, 1, &err);
        granted += pieces[i] ? PIECE : 0;
        status = pieces[i] ? status : CB_FAILED;
    }
    for (size_t i = 0; i < MOST_PIECES; i++)
        free(pieces[i]);
    return status;
}

static void small_allocations_add_up(void **state) {
    (void)state;
    assert_fails(
        CB_WITHIN_MEMORY("outer.csv", CB_WITHIN_MEMORY("rows.csv", take_pieces(), &err), &err),
        CB_BAD_INPUT, "rows.csv: this data needs more", "--memory-limit");
    assert_in_range(granted, ROOM / 2, ROOM + ROOM / 8);
    assert_ok(take_pieces());
}

static cb_status grow(cb_buffer *buffer, size_t size) {
    static const char piece[PIECE];
    while (buffer->size < size)
        CB_TRY(cb_buffer_append(buffer, piece, PIECE, &err));
    return CB_OK;
}

static void a_buffer_stops_at_the_limit(void **state) {
    (void)state;
    cb_buffer buffer = {0};
    assert_ok(CB_WITHIN_MEMORY("rows.csv", grow(&buffer, ROOM / 16), &err));
    assert_fails(CB_WITHIN_MEMORY("rows.csv", grow(&buffer, (size_t)2 * ROOM), &err), CB_BAD_INPUT,
                 "rows.csv");
    assert_true(buffer.capacity <= ROOM);
    cb_buffer_free(&buffer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_buffer_stops_at_the_limit, set_limit),
        cmocka_unit_test_setup(small_allocations_add_up, set_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
