// Cutting documents into rows, reading a corpus, and counting what is distinct.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/random.h"
#include "core/data/pretrain/corpus.h"
#include "core/data/pretrain/distinct.h"
#include "core/data/pretrain/shards/cutting.h"
#include "tests/support/letters.h"
#include "tests/support/unit.h"

static cb_cut_rows rows;

static const char *spell(cb_example row) {
    static char text[64];
    for (int i = 0; i < row.length; i++)
        text[i] = (char)row.ids[i];
    text[row.length] = '\0';
    return text;
}

static void check_singles(bool fills_rows, const char *want) {
    char all[256] = "";
    const cb_text text = cb_text_of("abcdefgh\n\nij\n\nk\n\nlmnopq\n\n");
    assert_ok(cb_cut(&(cb_cutting){CB_MLM, 8, fills_rows, 0}, &LETTERS, text, 0, &rows, &err));
    for (size_t i = 0; i < rows.count; i++) {
        const cb_example row = cb_cut_row(&rows, i);
        assert_true(isnan(row.target) && row.first_length == row.length);
        cb_string_append(all, sizeof all, "%s", spell(row));
    }
    assert_string_equal(all, want);
    cb_cut_rows_free(&rows);
}

static void single_texts_are_cut_and_never_truncated(void **state) {
    (void)state;
    check_singles(false, "<abcdef|<gh|<ij|<k|<lmnopq|");
    check_singles(true, "<abcdef|<gh|ij|<k|lmno|<pq|");
}

// Each document is an alphabet of its own, so a token tells its place.
static const char DOCUMENTS[] =
    "abc\nde\nfghijklmnopqrs\nt\nuvw\nxyz\n\nAB\nCDE\nF\nGHIJ\n\n0123\n\n!\n\n";

static int document_of(char token) {
    return islower(token) ? 0 : isupper(token) ? 1 : isdigit(token) ? 2 : 3;
}

// The rows' own texts, in turn, must give the documents back. Returns the share of false pairs.
static double check_pairs(cb_pretraining_objective objective, double short_share,
                          const char *want) {
    double false_pairs = 0, pairs = 0;
    for (int key = 0; key < 500; key++) {
        char own[256] = "", first[16] = "", second[16] = "";
        assert_ok(cb_cut(&(cb_cutting){objective, 10, false, short_share}, &LETTERS,
                         cb_text_of(DOCUMENTS), key, &rows, &err));
        for (size_t i = 0; i < rows.count; i++) {
            const cb_example row = cb_cut_row(&rows, i);
            assert_true(row.length <= 10 &&
                        sscanf(spell(row), "<%15[^|]|%15[^|]|", first, second) == 2);
            assert_int_equal(row.first_length, strlen(first) + 2);
            const bool has_stranger = objective == CB_NSP && row.target == 1,
                       is_swapped = !has_stranger && row.target == 1;
            assert_true(has_stranger == (document_of(first[0]) != document_of(second[0])));
            cb_string_append(own, sizeof own, "%s%s", is_swapped ? second : first,
                             is_swapped     ? first
                             : has_stranger ? ""
                                            : second);
            false_pairs += strlen(first) > 1 && row.target == 1;
            pairs += strlen(first) > 1;
        }
        assert_string_equal(own, want);
        assert_int_equal(rows.unpaired, objective == CB_SOP);
    }
    cb_cut_rows_free(&rows);
    return false_pairs / pairs;
}

static void pairs_have_true_labels_and_lose_no_token(void **state) {
    (void)state;
    for (int is_short = 0; is_short < 2; is_short++) {
        assert_near(check_pairs(CB_NSP, is_short, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123!"), 0.5,
                    0.03);
        assert_near(check_pairs(CB_SOP, is_short, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJ0123"), 0.5,
                    0.1);
    }
}

static void check_lines(const char *text, const char *want) {
    const char *paths[] = {scratch_file("a.txt", text), scratch_file("b.txt", "z")};
    char all[256] = "";
    cb_corpus corpus;
    assert_ok(cb_corpus_open(&corpus, paths, 2, &(cb_layout){0}, &err));
    for (cb_text line;;) {
        assert_ok(cb_corpus_next(&corpus, 8, &line, &err));
        if (!line.bytes)
            break;
        cb_string_append(all, sizeof all, "%.*s/", (int)line.size, line.bytes);
    }
    assert_string_equal(all, want);
    cb_corpus_close(&corpus);
}

static void a_corpus_comes_in_lines_of_bounded_size(void **state) {
    (void)state;
    check_lines("", "/z//");
    check_lines("\xef\xbb\xbf a \r\n\r\nb\rc", "a//b/c//z//");
    check_lines("a\rb\rc\rd\re\rf\rg\nh", "a/b/c/d\re\rf\rg/h//z//");
    check_lines("abcde fghij\n", "abcde/fghij//z//");
    check_lines("abcdefgh\ni\n", "abcdefgh/i//z//");
    check_lines("\xe4\xb8\x80\xe4\xb8\x80\xe4\xb8\x80\n",
                "\xe4\xb8\x80\xe4\xb8\x80/\xe4\xb8\x80//z//");
}

static void a_sample_comes_from_all_over_the_corpus(void **state) {
    (void)state;
    cb_buffer text = {0}, sample = {0};
    for (int i = 0; i < 10000; i++)
        assert_ok(cb_buffer_printf(&text, &err, "%04d\n", i));
    cb_corpus corpus;
    assert_ok(cb_corpus_open(&corpus, (const char *[]){scratch_file("a.txt", text.bytes)}, 1,
                             &(cb_layout){0}, &err));
    assert_ok(cb_corpus_sample(&corpus, 100, 5000, &sample, &err));
    assert_in_range(sample.size, 4000, 5000);
    assert_near((double)strtol(sample.bytes + sample.size / 10 * 5, NULL, 10), 5000,
                600); // the middle one
    cb_corpus_close(&corpus);
    cb_buffer_free(&text);
    cb_buffer_free(&sample);
}

static double count_distinct(size_t most_slots, int distinct) {
    cb_distinct set = {.most_slots = most_slots};
    size_t count = 0, news;
    for (int i = 0; i < 3 * distinct; i++) {
        assert_ok(cb_distinct_add(&set, cb_random(1, i % distinct), &news, &err));
        count += news;
    }
    assert_true(most_slots == 0 || set.slot_count == most_slots);
    free(set.slots);
    return (double)count;
}

static void distinct_hashes_are_counted_exactly_or_in_bounded_memory(void **state) {
    (void)state;
    assert_near(count_distinct(0, 100000), 100000, 0);
    assert_near(count_distinct(1 << 13, 100000), 100000, 4000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(single_texts_are_cut_and_never_truncated),
        cmocka_unit_test(pairs_have_true_labels_and_lose_no_token),
        cmocka_unit_test(a_corpus_comes_in_lines_of_bounded_size),
        cmocka_unit_test(a_sample_comes_from_all_over_the_corpus),
        cmocka_unit_test(distinct_hashes_are_counted_exactly_or_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
