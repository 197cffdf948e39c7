// The job of `corebert pretrain`.
#include <string.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/base/log.h"
#include "core/data/pretrain/shards/cutting.h"
#include "core/io/json.h"
#include "lib/command.h"
#include "lib/train/job.h"

enum { USUAL_EVAL_ROWS = 2000 };

static const cb_shard_set *set_of(const cb_job *job, cb_shard_side side) {
    return job->shards.rows[side].set;
}

static cb_status take_uer_flags(cb_job *job, cb_error *err) {
    cb_train_settings *s = &job->settings;
    cb_pretrain_settings *p = &s->pretraining;
    if (p->shape && !cb_scratch_size(s->model))
        return CB_FAIL(err, CB_BAD_INPUT, "%s has a config of its own. Leave out --config-path.",
                       s->model);
    if (p->shape && !cb_is_file(p->shape))
        return CB_FAIL(err, CB_BAD_INPUT, "%s: no such file. Give --config-path a model's config.",
                       p->shape);
    s->model = p->shape ? p->shape : s->model;
    s->recipe.accumulate *= p->world_size;
    bool wants_pairs = false;
    for (const char *const *target = p->targets.items; target < p->targets.items + p->targets.count;
         target++) {
        wants_pairs |= strcmp(*target, "sp") == 0;
        if (strcmp(*target, "sp") != 0 && strcmp(*target, "mlm") != 0)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "--target %.60s is no objective of BERT's. Give mlm, or mlm sp.",
                           *target);
    }
    if (wants_pairs && !set_of(job, CB_TRAIN_SHARDS)->has_pairs)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--target sp: %s has no pairs. Prepare it with --objective nsp or sop.",
                       s->data.data);
    p->objective = p->targets.count > 0 && !wants_pairs ? CB_MLM : cb_objective_of(p->objective);
    return CB_OK;
}

static const char *objective_name(const cb_job *job) {
    const char *prepared = cb_string_at(job->shards.folder.manifest, "objective");
    const bool is_sop = prepared && strcmp(prepared, CB_OBJECTIVE_NAMES[CB_SOP]) == 0;
    const bool has_pairs =
        set_of(job, CB_TRAIN_SHARDS)->has_pairs && job->settings.pretraining.objective != CB_MLM;
    return CB_OBJECTIVE_NAMES[!has_pairs ? CB_MLM : is_sop ? CB_SOP : CB_NSP];
}

static cb_status open_shards(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    if (!s->data.data)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "no data was named. Give --data a folder from `corebert prepare`.");
    CB_TRY(cb_shards_list(&job->shards, s->data.data, s->data.paths[CB_DEV_SPLIT], err));
    if (set_of(job, CB_TRAIN_SHARDS)->count == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: by their names these are all held-out shards. Give them to --dev, and "
                       "--data the others.",
                       s->data.data);
    for (cb_shard_side side = 0; side < CB_SHARD_SIDES; side++)
        CB_TRY(cb_shard_set_examine(job->shards.rows[side].set, err));
    CB_TRY(take_uer_flags(job, err));
    const int wanted = s->pretraining.objective;
    if (wanted != CB_UNSET && CB_OBJECTIVE_NAMES[wanted] != objective_name(job))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--objective %s: %s was prepared for %s. Leave the flag out, or prepare the "
                       "text again.",
                       CB_OBJECTIVE_NAMES[wanted], s->data.data, objective_name(job));
    return CB_OK;
}

static cb_status open_model(cb_job *job, cb_error *err) {
    const cb_train_settings *s = &job->settings;
    cb_model_files *files = &job->files;
    const char *size = cb_scratch_size(s->model);
    const bool is_new = size || cb_is_file(s->model);
    const char *tokenizer = s->tokenizer                  ? s->tokenizer
                            : !is_new                     ? s->model
                            : job->shards.folder.manifest ? s->data.data
                                                          : CB_DEFAULT_MODEL;
    job->weights = (cb_weight_source){is_new ? NULL : &files->weights, CB_HEAD_IF_STORED,
                                      (uint64_t)s->recipe.seed};
    CB_TRY(is_new ? cb_tokenizer_find(tokenizer, &files->tokenizer, err)
                  : cb_model_files_open(files, s->model, s->tokenizer, err));
    const cb_tokenizer *t = files->tokenizer;
    CB_TRY(cb_shards_check_tokenizer(&job->shards, t, tokenizer, err));
    if (is_new) {
        CB_TRY(size ? cb_config_of_size(&files->config, size, t->size, t->pad_id, err)
                    : cb_config_read_shape(&files->config, s->model, t->size, t->pad_id, err));
        cb_model_files_fit_tokenizer(files);
    }
    return cb_config_check_tied(&files->config, s->model, err);
}

static cb_status audit_quickly(cb_job *job, cb_error *err) {
    cb_shards *s = &job->shards;
    const cb_shard_audit audit = {s->rows[CB_TRAIN_SHARDS].set, s->rows[CB_DEV_SHARDS].set,
                                  job->files.tokenizer->size, .is_quick = true};
    CB_TRY(cb_audit_shards(&audit, &s->verdict, &job->findings, err));
    const cb_finding *fault = s->verdict.unusable                           ? s->verdict.unusable
                              : job->settings.pretraining.allows_duplicates ? NULL
                                                                            : s->verdict.gross;
    if (!fault)
        return CB_OK;
    for (const cb_finding *f = job->findings.items; f < job->findings.items + job->findings.count;
         f++)
        if (f != fault)
            cb_log(CB_WARNING, "%s: %s %s", f->id, f->message, f->fix);
    return CB_FAIL(err, CB_BAD_INPUT, "%s: %s: %s %s%s", s->folder.path, fault->id, fault->message,
                   fault->fix,
                   s->verdict.unusable ? "" : " --allow-duplicates trains all the same.");
}

static cb_status make_sources(cb_job *job, cb_error *err) {
    cb_pretrain_settings *p = &job->settings.pretraining;
    cb_shards *s = &job->shards;
    cb_masking masking;
    CB_TRY(cb_masking_of(&p->masks, s->folder.manifest, &masking, err));
    const cb_mask_settings *m = &p->masks;
    if (set_of(job, CB_TRAIN_SHARDS)->is_masked &&
        (m->rate > 0 || m->whole_words || m->spans || m->is_dynamic || m->versions > 0))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: these shards bring their own masks. Leave out the flags for masking.",
                       s->folder.path);
    s->rows[CB_TRAIN_SHARDS].seed = (uint64_t)job->settings.recipe.seed;
    s->rows[CB_DEV_SHARDS].most_rows = p->eval_rows > 0     ? (size_t)p->eval_rows
                                       : s->dev_folder.path ? 0
                                                            : USUAL_EVAL_ROWS;
    for (cb_shard_side side = 0; side < CB_SHARD_SIDES; side++) {
        cb_source *source = &job->sources[side == CB_DEV_SHARDS ? CB_DEV_SPLIT : CB_TRAIN_SPLIT];
        CB_TRY(cb_shards_fit(s, side, &job->files, masking, err));
        *source = cb_masked_source(&s->rows[side]);
        source->fingerprint += s->verdict.sides[side].row_sum; // HDF5 has no checksums
    }
    const bool has_pairs = objective_name(job) != CB_OBJECTIVE_NAMES[CB_MLM];
    if (has_pairs && job->sources[CB_DEV_SPLIT].rows > 0 && !set_of(job, CB_DEV_SHARDS)->has_pairs)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "the held-out shards have no pairs, unlike the others. Prepare them alike, "
                       "or give --objective mlm.");
    if (has_pairs && !job->files.config.family->pair_classifier)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s has pairs, but a %s model has no head for them. Give --objective mlm.",
                       s->folder.path, job->files.config.family->model_type);
    job->spec.config = &job->files.config;
    job->scoring = cb_shards_choose_heads(s, has_pairs, &job->spec);
    return CB_OK;
}

static cb_status settle_recipe(cb_job *job, cb_error *err) {
    enum { LEAST_INTERVAL = 100, MOST_INTERVAL = 5000 };
    cb_recipe *recipe = &job->settings.recipe;
    if (recipe->target_accuracy > 0 && job->sources[CB_DEV_SPLIT].rows == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "--target-accuracy needs scores to go by. Give --dev the shards to score.");
    job->learning_rate_basis = (cb_learning_rate_basis){job->files.config.hidden,
                                                        .is_pretrained = job->weights.file != NULL};
    CB_TRY(cb_recipe_complete(recipe, &job->files.config, job->learning_rate_basis, err));
    const int64_t tenth =
        CB_CEIL_DIV(cb_recipe_steps(recipe, job->sources[CB_TRAIN_SPLIT].rows), 10);
    if (recipe->eval_interval == 0)
        recipe->eval_interval = CB_MIN(CB_MAX(tenth, LEAST_INTERVAL), MOST_INTERVAL);
    // A row has many masked words, so few rows are enough to choose by.
    CB_TRY(cb_recipe_choose_selection(recipe, CB_ENOUGH_DEV_ROWS, err));
    return cb_job_choose_metric(job, err);
}

static cb_status read_inputs(cb_job *job, cb_error *err) {
    CB_TRY(open_shards(job, err));
    CB_TRY(open_model(job, err));
    CB_TRY(audit_quickly(job, err));
    CB_TRY(make_sources(job, err));
    return settle_recipe(job, err);
}

static json_t *identify(const cb_job *job) {
    const cb_masking *m = &job->shards.rows->masking;
    const bool has_spans = m->unit == CB_MASK_SPANS;
    // clang-format off
    return json_pack("{s:s, s:s, s:f, s:s, s:o?, s:o?, s:I}",
        "task", "pretrain",
        "objective", objective_name(job),
        "mask-rate", m->rate,
        "masking", CB_MASK_UNITS[m->unit],
        "span-geo-prob", has_spans ? json_real(m->span_ending) : NULL,
        "span-max-length", has_spans ? json_integer(m->longest_span) : NULL,
        "dup-factor", (json_int_t)m->versions);
    // clang-format on
}

static void tell(const cb_job *job) {
    static const char *const units[] = {"single tokens", "whole words", "spans"};
    const cb_source *train = &job->sources[CB_TRAIN_SPLIT];
    const cb_shard_set *set = set_of(job, CB_TRAIN_SHARDS);
    const cb_shard_diagnostics *v = &job->shards.verdict;
    const cb_masking *m = &job->shards.rows->masking;
    cb_log_fact("rows", "%s train in %s, %s dev", cb_format_count(train->rows).text,
                cb_format_amount(set->count, "shard").text,
                cb_format_count(job->sources[CB_DEV_SPLIT].rows).text);
    cb_log_fact("tokens", "%s%s to train on, up to %d in a row",
                v->sides->shards < set->count ? "about " : "", cb_format_count(train->tokens).text,
                train->longest);
    cb_log_fact("audit", "%s of the %s that were checked are distinct",
                cb_format_count(v->distinct_rows).text,
                cb_format_amount(v->sides->rows, "row").text);
    if (set->is_masked)
        cb_log_fact("objective", "%s, with the shards' own masks", objective_name(job));
    else
        cb_log_fact("objective", "%s, masking %g%% as %s, %s", objective_name(job), 100 * m->rate,
                    units[m->unit],
                    m->versions == 0   ? "anew in each epoch"
                    : m->versions == 1 ? "alike in each epoch"
                                       : "in sets that take turns");
}

static json_t *describe(const cb_job *job) {
    return json_pack("{s:s, s:s, s:i}", "task", "pretrain", "objective", objective_name(job),
                     "max_length", job->sources[CB_TRAIN_SPLIT].longest);
}

// NOLINTNEXTLINE(readability-non-const-parameter): other kinds write there
static void resolve(const cb_job *job, cb_train_settings *s, char *path) {
    const cb_masking *m = &job->shards.rows->masking;
    const bool has_spans = m->unit == CB_MASK_SPANS;
    (void)path;
    if (!set_of(job, CB_TRAIN_SHARDS)->is_masked)
        s->pretraining.masks = (cb_mask_settings){
            m->rate,     has_spans ? m->span_ending : 0, has_spans ? m->longest_span : 0,
            m->versions, m->unit == CB_MASK_TOKENS,      m->unit == CB_MASK_WORDS,
            has_spans,   .is_dynamic = m->versions == 0};
}

static cb_status write_config(const cb_job *job, const char *path, cb_error *err) {
    return cb_config_write(&job->files.config,
                           json_pack("{s:o, s:b}", "architectures",
                                     cb_config_architectures(
                                         &job->files.config,
                                         job->scoring.has_pairs ? "ForPreTraining" : "ForMaskedLM"),
                                     "tie_word_embeddings", true),
                           path, err);
}

static cb_finding *judge(cb_job *job, const cb_outcome *outcome) {
    const cb_progress *p = &job->state.progress;
    if (p->best.rows == 0 || p->best_step > 0 || p->steps == 0 ||
        outcome->ending == CB_REACHED_TARGET)
        return NULL;
    cb_finding *finding =
        cb_findings_add(&job->findings, "no-learning",
                        "No evaluation was better than the one before the first step, so the model "
                        "that is kept is the one that the run began with.");
    if (!cb_job_blame_recipe(job, finding))
        cb_finding_fix(finding,
                       "Check that the held-out text is like the rest, or try half the --lr.");
    return finding;
}

const cb_job_kind CB_PRETRAINING = {&CB_PRETRAIN.usage, 4,       read_inputs,  identify, tell,
                                    describe,           resolve, write_config, judge};
