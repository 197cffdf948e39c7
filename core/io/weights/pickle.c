#include "core/io/weights/pickle.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/memory.h"

enum { MOST_OPCODES = 1 << 20 }; // BERT-large has about 15,000

// With pickletools' names.
enum {
    MARK = '(',
    STOP = '.',
    NONE = 'N',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    BINFLOAT = 'G',
    BINSTRING = 'T',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    GLOBAL = 'c',
    BINPERSID = 'Q',
    REDUCE = 'R',
    BUILD = 'b',
    TUPLE = 't',
    EMPTY_TUPLE = ')',
    EMPTY_LIST = ']',
    EMPTY_DICT = '}',
    APPEND = 'a',
    APPENDS = 'e',
    SETITEM = 's',
    SETITEMS = 'u',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    SHORT_BINUNICODE = 0x8c,
    STACK_GLOBAL = 0x93,
    MEMOIZE = 0x94,
    FRAME = 0x95,
};

typedef struct {
    cb_pickle *pickle;
    cb_text *rest;
    bool has_run_out;
    cb_indices stack, marks, memo;
    cb_error *err;
} machine;

cb_text cb_take_bytes(cb_text *bytes, uint64_t size) {
    if (!bytes->bytes || size > bytes->size)
        return (cb_text){0};
    *bytes = (cb_text){bytes->bytes + size, bytes->size - size};
    return (cb_text){bytes->bytes - size, size};
}

uint64_t cb_little_endian(cb_text bytes) {
    uint64_t number = 0;
    for (size_t i = bytes.size; i-- > 0;)
        number = number << 8 | (uint8_t)bytes.bytes[i];
    return number;
}

static cb_text take(machine *m, uint64_t size) {
    const cb_text taken = cb_take_bytes(m->rest, size);
    m->has_run_out |= !taken.bytes;
    return taken.bytes ? taken : cb_text_of("");
}

static uint64_t take_number(machine *m, size_t size) {
    return cb_little_endian(take(m, size));
}

static cb_text take_line(machine *m) {
    const char *end = memchr(m->rest->bytes, '\n', m->rest->size);
    const cb_text line = take(m, end ? (size_t)(end - m->rest->bytes) : m->rest->size);
    take(m, 1);
    return line;
}

static cb_status garbled(machine *m) {
    return CB_FAIL(m->err, CB_BAD_INPUT, "its pickle is %s",
                   m->has_run_out ? "cut short" : "garbled");
}

static cb_status append(machine *m, cb_indices *list, size_t index) {
    CB_TRY(CB_RESERVE(list->at, list->capacity, list->count + 1, m->err));
    list->at[list->count++] = (uint32_t)index;
    return CB_OK;
}

// The top `count` values leave the stack, and become the new one's items.
static cb_status push(machine *m, cb_pickled value, size_t count) {
    cb_pickle *p = m->pickle;
    if (count > m->stack.count)
        return garbled(m);
    value.first = (uint32_t)p->items.count, value.count = (uint32_t)count;
    m->stack.count -= count;
    for (size_t i = 0; i < count; i++)
        CB_TRY(append(m, &p->items, m->stack.at[m->stack.count + i]));
    CB_TRY(CB_RESERVE(p->values, p->capacity, p->count + 1, m->err));
    p->values[p->count] = value;
    return append(m, &m->stack, p->count++);
}

static cb_status push_kind(machine *m, cb_pickled_kind kind, size_t count) {
    return push(m, (cb_pickled){.kind = kind}, count);
}

static cb_status push_number(machine *m, int64_t number) {
    return push(m, (cb_pickled){CB_PICKLED_NUMBER, .number = number}, 0);
}

static cb_status push_string(machine *m, size_t size_bytes) {
    return push(m, (cb_pickled){CB_PICKLED_STRING, .text = take(m, take_number(m, size_bytes))}, 0);
}

static cb_status push_long(machine *m) {
    const cb_text digits = take(m, take_number(m, 1));
    const bool fits =
        digits.size == 0 || (digits.size <= 8 && !(digits.bytes[digits.size - 1] & 0x80));
    return fits ? push_number(m, (int64_t)cb_little_endian(digits))
                : push_kind(m, CB_PICKLED_OTHER, 0);
}

static cb_status push_name(machine *m, bool is_on_stack) {
    cb_pickled name = {.kind = CB_PICKLED_NAME};
    if (is_on_stack && m->stack.count < 2)
        return garbled(m);
    name.module =
        is_on_stack ? m->pickle->values[m->stack.at[m->stack.count - 2]].text : take_line(m);
    name.text =
        is_on_stack ? m->pickle->values[m->stack.at[m->stack.count - 1]].text : take_line(m);
    return push(m, name, is_on_stack ? 2 : 0);
}

// How many values lie above the last mark; more than there are, if the stack has lost it.
static size_t take_mark(machine *m) {
    return m->marks.count > 0 ? m->stack.count - m->marks.at[--m->marks.count] : SIZE_MAX;
}

// Puts the top `count` values into the one below them, `width` to an entry.
static cb_status enter(machine *m, size_t count, size_t width) {
    cb_pickle *p = m->pickle;
    if (count >= m->stack.count || count % width != 0)
        return garbled(m);
    m->stack.count -= count;
    const uint32_t *top = m->stack.at + m->stack.count;
    CB_TRY(CB_RESERVE(p->entries, p->entry_capacity, p->entry_count + count, m->err));
    for (size_t i = 0; i < count; i += width)
        p->entries[p->entry_count++] = (cb_pickle_entry){top[-1], top[i], top[i + width - 1]};
    return CB_OK;
}

// Python numbers its memo from 0 or 1, with no gaps.
static cb_status memo_put(machine *m, uint64_t index) {
    if (m->stack.count == 0 || index > m->memo.count + 1)
        return garbled(m);
    while (m->memo.count <= index)
        CB_TRY(append(m, &m->memo, m->stack.at[m->stack.count - 1]));
    m->memo.at[index] = m->stack.at[m->stack.count - 1];
    return CB_OK;
}

static cb_status memo_get(machine *m, uint64_t index) {
    return index < m->memo.count ? append(m, &m->stack, m->memo.at[index]) : garbled(m);
}

static cb_status drop_state(machine *m) {
    return m->stack.count < 2 ? garbled(m) : (m->stack.count--, CB_OK);
}

static cb_status execute(machine *m, int opcode) {
    // clang-format off
    switch (opcode) {
    case PROTO:            return take(m, 1), CB_OK;
    case FRAME:            return take(m, 8), CB_OK;
    case MARK:             return append(m, &m->marks, m->stack.count);
    case NONE:             return push_kind(m, CB_PICKLED_OTHER, 0);
    case BINFLOAT:         return take(m, 8), push_kind(m, CB_PICKLED_OTHER, 0);
    case NEWTRUE:
    case NEWFALSE:         return push_number(m, opcode == NEWTRUE);
    case BININT:           return push_number(m, (int32_t)take_number(m, 4));
    case BININT1:
    case BININT2:          return push_number(m, (int64_t)take_number(m, opcode == BININT1 ? 1 : 2));
    case LONG1:            return push_long(m);
    case BINSTRING:
    case BINUNICODE:       return push_string(m, 4);
    case SHORT_BINSTRING:
    case SHORT_BINUNICODE: return push_string(m, 1);
    case GLOBAL:
    case STACK_GLOBAL:     return push_name(m, opcode == STACK_GLOBAL);
    case EMPTY_TUPLE:      return push_kind(m, CB_PICKLED_TUPLE, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:           return push_kind(m, CB_PICKLED_TUPLE, opcode - TUPLE1 + 1);
    case TUPLE:            return push_kind(m, CB_PICKLED_TUPLE, take_mark(m));
    case EMPTY_LIST:
    case EMPTY_DICT:       return push_kind(m, CB_PICKLED_CONTAINER, 0);
    case APPEND:           return enter(m, 1, 1);
    case APPENDS:          return enter(m, take_mark(m), 1);
    case SETITEM:          return enter(m, 2, 2);
    case SETITEMS:         return enter(m, take_mark(m), 2);
    case BINPERSID:        return push_kind(m, CB_PICKLED_REFERENCE, 1);
    case REDUCE:           return push_kind(m, CB_PICKLED_CALL, 2);
    case BUILD:            return drop_state(m);
    case BINPUT:
    case LONG_BINPUT:      return memo_put(m, take_number(m, opcode == BINPUT ? 1 : 4));
    case MEMOIZE:          return memo_put(m, m->memo.count);
    case BINGET:
    case LONG_BINGET:      return memo_get(m, take_number(m, opcode == BINGET ? 1 : 4));
    default:
        return CB_FAIL(m->err, CB_BAD_INPUT,
                       "its pickle has the opcode 0x%02x, which no file of tensors needs", opcode);
    }
    // clang-format on
}

static cb_status run(machine *m, uint32_t *result) {
    for (int count = 0; count < MOST_OPCODES; count++) {
        const int opcode = (int)take_number(m, 1);
        if (m->has_run_out || (opcode == STOP && m->stack.count != 1))
            return garbled(m);
        if (opcode == STOP) {
            *result = m->stack.at[0];
            return CB_OK;
        }
        CB_TRY(execute(m, opcode));
    }
    return CB_FAIL(m->err, CB_BAD_INPUT, "its pickle has over %d opcodes", MOST_OPCODES);
}

cb_status cb_pickle_read(cb_pickle *pickle, cb_text *bytes, uint32_t *result, cb_error *err) {
    machine m = {pickle, bytes, .err = err};
    const cb_status status = run(&m, result);
    free(m.stack.at);
    free(m.marks.at);
    free(m.memo.at);
    return status;
}

void cb_pickle_free(cb_pickle *pickle) {
    free(pickle->values);
    free(pickle->entries);
    free(pickle->items.at);
    *pickle = (cb_pickle){0};
}

const cb_pickled *cb_pickled_item(const cb_pickle *pickle, const cb_pickled *value, size_t index) {
    static const cb_pickled nothing = {.kind = CB_PICKLED_OTHER};
    return index < value->count ? &pickle->values[pickle->items.at[value->first + index]]
                                : &nothing;
}
