// The schedulers alone, on made-up objectives.
#include "core/tune/search.h"

#include <math.h>

#include "core/io/json.h"
#include "tests/support/unit.h"

static const cb_space RATES = {{{"lr", CB_LOG_UNIFORM, 0.5, 2, 0, 1e6, .is_mutable = true},
                                {"epochs", CB_UNIFORM, 1, 9, .is_integer = true}},
                               .count = 2};

static double value_of(const json_t *config, const char *flag) {
    return json_number_value(json_object_get(config, flag));
}

typedef double objective(const cb_trial *trial, int id);

static cb_search start(cb_search_method method, int trials, uint64_t seed) {
    cb_search s = {method, &RATES, seed, .reduction = 2};
    assert_ok(cb_search_start(&s, trials, &err));
    return s;
}

// Until `rounds` are decided, or all trials have done `last`.
static void run(cb_search *s, objective *score, int slots, int rounds, int last) {
    for (bool has_more = true; has_more && s->rounds < rounds; has_more = cb_search_decide(s)) {
        int ids[16];
        for (int count; (count = cb_search_due(s, slots, ids)) > 0;) {
            for (const int *id = ids; id < ids + count; id++) {
                cb_trial *t = &s->trials[*id];
                t->donor = CB_NO_TRIAL, t->rounds++, t->rows += 100;
                t->score = score(t, *id);
                t->status = t->rounds == last ? CB_TRIAL_FINISHED : CB_PAUSED;
            }
        }
    }
}

// The best rate falls by 4% a round, and soon leaves the range that rates are drawn from.
static double moving_optimum(const cb_trial *t, int id) {
    (void)id;
    return -fabs(log(value_of(t->config, "lr") / pow(0.96, t->rounds)));
}

static double best_score(const cb_search *s) {
    double best = -INFINITY;
    for (int id = 0; id < s->count; id++)
        best = fmax(best, s->trials[id].score);
    return best;
}

static void pbt_follows_a_moving_optimum(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 10; seed++) {
        cb_search pbt = start(CB_PBT, 16, seed), random = start(CB_RANDOM_SEARCH, 16, seed);
        run(&pbt, moving_optimum, 3, 99, 60);
        run(&random, moving_optimum, 3, 99, 60);
        assert_true(best_score(&pbt) > -0.3 && best_score(&random) < -1.7);
        assert_int_equal(json_array_size(pbt.lineage), 59 * 4);
        cb_search_free(&pbt);
        cb_search_free(&random);
    }
}

static double by_id(const cb_trial *t, int id) {
    static const double scores[] = {5, 3, 8, 6, NAN, 9, 1, 7};
    return scores[id] + t->rounds / 100.0;
}

static void the_worst_quarter_copies_the_best_quarter(void **state) {
    (void)state;
    for (int lower_is_better = 0; lower_is_better < 2; lower_is_better++) {
        cb_search s = start(CB_PBT, 8, 1);
        s.lower_is_better = lower_is_better;
        run(&s, by_id, 8, 1, 9);
        for (int id = 0; id < 8; id++) {
            const cb_trial *t = &s.trials[id];
            assert_int_equal(t->donor != CB_NO_TRIAL, id == 4 || id == (lower_is_better ? 5 : 6));
            if (t->donor == CB_NO_TRIAL)
                continue;
            const cb_trial *donor = &s.trials[t->donor];
            assert_true(lower_is_better ? t->donor == 1 || t->donor == 6
                                        : t->donor == 2 || t->donor == 5);
            assert_true(value_of(t->config, "epochs") == value_of(donor->config, "epochs"));
            assert_true(json_equal(json_array_get(t->phases, 0), json_array_get(donor->phases, 0)));
            assert_true(json_array_size(t->phases) == 2 &&
                        value_of(json_array_get(t->phases, 1), "rows") == 100);
        }
        cb_search_free(&s);
    }
}

// Each is held to the median of those that reached the rung before it, at rounds 1, 2 and 4.
static void asha_stops_the_right_trials(void **state) {
    (void)state;
    static const int rounds[] = {6, 1, 6, 2, 1, 6, 1, 4};
    cb_search s = start(CB_ASHA, 8, 1);
    run(&s, by_id, 3, 99, 6);
    for (int id = 0; id < 8; id++) {
        assert_int_equal(s.trials[id].rounds, rounds[id]);
        assert_int_equal(s.trials[id].status,
                         rounds[id] == 6 ? CB_TRIAL_FINISHED : CB_TRIAL_STOPPED);
    }
    cb_search_free(&s);
}

static void a_search_depends_on_its_seed_and_not_on_slots_or_restarts(void **state) {
    (void)state;
    cb_search searches[] = {start(CB_PBT, 7, 1), start(CB_PBT, 7, 1), start(CB_PBT, 7, 2),
                            start(CB_PBT, 7, 1)};
    uint64_t hashes[3] = {0};
    cb_buffer text = {0};
    run(&searches[3], moving_optimum, 7, 5, 12);
    json_t *json = cb_search_json(&searches[3]), *read;
    assert_ok(cb_json_line(json, &text, &err));
    assert_ok(cb_json_parse(cb_buffer_text(&text), "", &read, &err));
    assert_ok(cb_search_restore(&searches[1], read, "", &err));
    json_decref(json);
    for (int i = 0; i < 3; i++) {
        run(&searches[i], moving_optimum, 1 + i, 99, 12);
        json = cb_search_json(&searches[i]);
        assert_ok(cb_json_hash(json, &hashes[i], &err));
        json_decref(json);
        cb_search_free(&searches[i]);
    }
    assert_true(hashes[0] == hashes[1] && hashes[0] != hashes[2]);
    json_array_remove(json_object_get(read, "trials"), 0);
    assert_fails(cb_search_restore(&searches[3], read, "run", &err), CB_BAD_INPUT,
                 "run/search.json");
    cb_search_free(&searches[3]);
    json_decref(read);
    cb_buffer_free(&text);
}

static void mutation_nudges_or_draws_anew(void **state) {
    (void)state;
    enum { DRAWS = 4000 };
    cb_space space = RATES;
    space.dimensions[1] =
        (cb_dimension){"size", CB_CHOICES, .choices = json_pack("[i, i, i, i]", 8, 16, 32, 64),
                       .is_mutable = true};
    json_t *config = json_pack("{s:f, s:i}", "lr", 10.0, "size", 8);
    double up = 0, down = 0, low = 0, sizes[65] = {0};
    cb_rng rng = {0};
    for (int i = 0; i < DRAWS; i++) {
        json_t *mutated = cb_space_mutate(&space, config, &rng);
        const double rate = value_of(mutated, "lr");
        up += rate == 12, down += rate == 8, low += rate >= 0.5 && rate < 1;
        sizes[(int)value_of(mutated, "size")]++;
        json_decref(mutated);
    }
    assert_near(up / DRAWS, 0.375, 0.025);
    assert_near(down / DRAWS, 0.375, 0.025);
    assert_near(low / DRAWS, 0.125, 0.015);
    assert_near(sizes[16] / DRAWS, 0.375 + 0.0625, 0.025);
    assert_near(sizes[64] / DRAWS, 0.0625, 0.015);
    json_decref(config);
    cb_space_free(&space);
}

static void a_small_integer_moves_by_one(void **state) {
    (void)state;
    enum { DRAWS = 1000 };
    const cb_space space = {{{"accumulate", CB_UNIFORM, .low = 50, .high = 60, .least = 1,
                              .most = 99, .is_integer = true, .is_mutable = true}},
                            .count = 1};
    json_t *config = json_pack("{s:i}", "accumulate", 2);
    double counts[100] = {0};
    cb_rng rng = {0};
    for (int i = 0; i < DRAWS; i++) {
        json_t *mutated = cb_space_mutate(&space, config, &rng);
        counts[(int)value_of(mutated, "accumulate")]++;
        json_decref(mutated);
    }
    assert_near(counts[1] / DRAWS, 0.375, 0.05);
    assert_near(counts[3] / DRAWS, 0.375, 0.05);
    json_decref(config);
}

static void a_grid_has_each_point_once(void **state) {
    (void)state;
    cb_search s = start(CB_GRID_SEARCH, (int)cb_space_grid_size(&RATES), 1);
    assert_int_equal(s.count, 9);
    for (int id = 0, epochs = 1; id < 9; epochs += id++ % 3 == 2 ? 4 : 0) {
        assert_near(value_of(s.trials[id].config, "lr"), 0.5 * (1 << id % 3), 0);
        assert_near(value_of(s.trials[id].config, "epochs"), epochs, 0);
    }
    cb_search_free(&s);
}

static void the_centre_is_tried_first_and_once(void **state) {
    (void)state;
    cb_space space = RATES;
    space.tries_centre = true;
    for (cb_search_method method = CB_PBT; method <= CB_GRID_SEARCH; method++) {
        for (int trials = 1; trials <= 9; trials++) {
            cb_search s = {method, &space, (uint64_t)trials, .reduction = 2};
            assert_ok(cb_search_start(&s, trials, &err));
            assert_near(value_of(s.trials[0].config, "lr"), 1, 0);
            assert_near(value_of(s.trials[0].config, "epochs"), 5, 0);
            for (int pair = 0; pair < trials * trials; pair++)
                assert_int_equal(
                    json_equal(s.trials[pair / trials].config, s.trials[pair % trials].config),
                    pair / trials == pair % trials);
            cb_search_free(&s);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pbt_follows_a_moving_optimum),
        cmocka_unit_test(the_worst_quarter_copies_the_best_quarter),
        cmocka_unit_test(asha_stops_the_right_trials),
        cmocka_unit_test(a_search_depends_on_its_seed_and_not_on_slots_or_restarts),
        cmocka_unit_test(mutation_nudges_or_draws_anew),
        cmocka_unit_test(a_small_integer_moves_by_one),
        cmocka_unit_test(a_grid_has_each_point_once),
        cmocka_unit_test(the_centre_is_tried_first_and_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
