// The keys that only ModernBERT's config.json has. Where Transformers 4 and 5 spell a setting
// differently, 5's wins.
#include "core/model/config.h"

// As cb_rotary_config's thetas.
static const struct {
    const char *layer_type, *old_key;
} KINDS[] = {{"full_attention", "global_rope_theta"}, {"sliding_attention", "local_rope_theta"}};

// A null for the local layers' theta means the global one.
static cb_status read_theta(cb_config_reader r, int kind, double *thetas) {
    const json_t *parameters =
        json_object_get(json_object_get(r.json, "rope_parameters"), KINDS[kind].layer_type);
    const cb_config_reader own = {parameters, r.path, r.err},
                           scaling = {json_object_get(r.json, "rope_scaling"), r.path, r.err};
    const char *type = cb_read_string(own, "rope_type", cb_read_string(own, "type", "default"));
    type = cb_read_string(scaling, "rope_type", cb_read_string(scaling, "type", type));
    if (strcmp(type, "default") != 0)
        return CB_FAIL(r.err, CB_BAD_INPUT,
                       "%s: \"rope_type\" is \"%.60s\", which corebert lacks. Choose a model whose "
                       "rotary positions are not scaled.",
                       r.path, type);
    CB_TRY(cb_read_number(r, KINDS[kind].old_key, kind > 0 ? thetas[0] : 160000, 1, 1e30,
                          &thetas[kind]));
    return cb_read_number(own, "rope_theta", thetas[kind], 1, 1e30, &thetas[kind]);
}

static cb_status read_layer_types(cb_config_reader r, int layers, bool *is_local) {
    const json_t *types = json_object_get(r.json, "layer_types");
    const bool is_listed = types && !json_is_null(types);
    int period;
    CB_TRY(cb_read_count(r, "global_attn_every_n_layers", 3, 1, 1 << 20, &period));
    for (int i = 0; i < layers; i++) {
        const char *type = is_listed ? json_string_value(json_array_get(types, i))
                                     : KINDS[i % period != 0].layer_type;
        is_local[i] = type && strcmp(type, KINDS[1].layer_type) == 0;
        if (!is_local[i] && (!type || strcmp(type, KINDS[0].layer_type) != 0))
            return CB_FAIL(r.err, CB_BAD_INPUT,
                           "%s: \"layer_types\" has neither %s nor %s for layer %d. Correct it.",
                           r.path, KINDS[0].layer_type, KINDS[1].layer_type, i);
    }
    return CB_OK;
}

static cb_status read_rotary(cb_config_reader r, cb_config *c) {
    int size = c->hidden / c->heads, span;
    CB_TRY(cb_read_count(r, "head_dim", size, size, size, &size));
    if (size % 2 != 0)
        return CB_FAIL(
            r.err, CB_BAD_INPUT,
            "%s: rotary positions need heads of an even size, not %d. Correct the hidden_size.",
            r.path, size);
    CB_TRY(cb_read_count(r, "local_attention", 128, 2, 1 << 20, &span));
    c->rotary.window = span / 2;
    CB_TRY(read_theta(r, 0, c->rotary.thetas));
    CB_TRY(read_theta(r, 1, c->rotary.thetas));
    return read_layer_types(r, c->layers, c->rotary.is_local);
}

static cb_status read_bias(cb_config_reader r, const char *key, bool is_usual, bool *lacks) {
    CB_TRY(cb_read_boolean(r, key, is_usual, lacks));
    *lacks = !*lacks;
    return CB_OK;
}

cb_status cb_config_read_modernbert(cb_config *c, cb_config_reader r) {
    const char *pooling = cb_read_string(r, "classifier_pooling", "cls");
    c->pools_by_mean = strcmp(pooling, "mean") == 0;
    if (!c->pools_by_mean && strcmp(pooling, "cls") != 0)
        return CB_FAIL(r.err, CB_BAD_INPUT,
                       "%s: \"classifier_pooling\" is \"%.60s\", neither cls nor mean. Correct it.",
                       r.path, pooling);
    CB_TRY(cb_read_activation(r, "classifier_activation", &c->transform_activation));
    CB_TRY(cb_read_number(r, "initializer_cutoff_factor", 3, 0.5, 1e9, &c->initializer_cutoff));
    CB_TRY(read_bias(r, "norm_bias", false, &c->lacks_bias.norms));
    CB_TRY(read_bias(r, "attention_bias", false, &c->lacks_bias.attention));
    CB_TRY(read_bias(r, "mlp_bias", false, &c->lacks_bias.feed_forward));
    CB_TRY(read_bias(r, "classifier_bias", false, &c->lacks_bias.transform));
    CB_TRY(read_bias(r, "decoder_bias", true, &c->lacks_bias.mlm_output));
    return read_rotary(r, c);
}

json_t *cb_config_thetas(const cb_config *c) {
    return json_pack("{s:f, s:f}", KINDS[0].old_key, c->rotary.thetas[0], KINDS[1].old_key,
                     c->rotary.thetas[1]);
}
