#include "tokenizer/spm/character_map.h"

#include <string.h>

#include "core/base/arithmetic.h"

static const char BASE64_DIGITS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static uint32_t word_at(const char *bytes, size_t index) {
    uint32_t word;
    memcpy(&word, bytes + index * sizeof word, sizeof word);
    return word;
}

static size_t children_of(uint32_t unit, size_t index) {
    return index ^ (unit >> 10) << (unit >> 9 & 1) * 8;
}

// The map is a size, a double-array trie of that size, and the strings that its leaves point at.
// Every link of the trie must stay inside it.
bool cb_spm_map_is_valid(cb_text map) {
    enum { BLOCK_BYTES = 256 * 4 };
    const size_t size = map.size > 4 ? word_at(map.bytes, 0) : 0;
    if (size == 0 || size % BLOCK_BYTES != 0 || size >= map.size - 4 || map.bytes[map.size - 1])
        return map.size == 0;
    const char *units = map.bytes + 4;
    for (size_t i = 0; i < size / 4; i++) {
        const uint32_t unit = word_at(units, i);
        const bool is_value = unit >> 31 && i > 0, has_leaf = unit >> 8 & 1;
        const size_t children = children_of(unit, i);
        if (!is_value && (children >= size / 4 || (has_leaf && (word_at(units, children) &
                                                                INT32_MAX) >= map.size - 4 - size)))
            return false;
    }
    return true;
}

const char *cb_spm_map_find(cb_text map, cb_text text) {
    if (map.size == 0)
        return NULL;
    const char *units = map.bytes + 4;
    size_t node = children_of(word_at(units, 0), 0);
    for (size_t i = 0; i < text.size && text.bytes[i]; i++) {
        node ^= (uint8_t)text.bytes[i];
        const uint32_t unit = word_at(units, node);
        if ((unit & 0x800000ff) != (uint8_t)text.bytes[i])
            break;
        node = children_of(unit, node);
        if (unit >> 8 & 1)
            return units + word_at(map.bytes, 0) + (word_at(units, node) & INT32_MAX);
    }
    return NULL;
}

cb_status cb_spm_map_format(cb_text bytes, cb_buffer *digits, cb_error *err) {
    for (size_t at = 0; at < bytes.size; at += 3) {
        const size_t size = CB_MIN(bytes.size - at, 3);
        uint32_t bits = 0;
        char group[] = "====";
        for (size_t i = 0; i < size; i++)
            bits |= (uint32_t)(uint8_t)bytes.bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= size; i++)
            group[i] = BASE64_DIGITS[bits >> (18 - 6 * i) & 63];
        CB_TRY(cb_buffer_append(digits, group, 4, err));
    }
    return CB_OK;
}

cb_status cb_spm_map_parse(const char *digits, cb_buffer *map, cb_error *err) {
    uint32_t bits = 0, count = 0;
    for (const char *digit; *digits && (digit = strchr(BASE64_DIGITS, *digits)); digits++) {
        bits = bits << 6 | (uint32_t)(digit - BASE64_DIGITS), count += 6;
        if (count >= 8)
            CB_TRY(cb_buffer_append(map, &(uint8_t){(uint8_t)(bits >> (count -= 8))}, 1, err));
    }
    if (digits[strspn(digits, "=")] || !cb_spm_map_is_valid(cb_buffer_text(map)))
        return CB_FAIL(err, CB_BAD_INPUT, "its table of characters is garbled");
    return CB_OK;
}
