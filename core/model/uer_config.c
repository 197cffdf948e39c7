// UER-py's configs.
#include "core/base/arithmetic.h"
#include "core/io/json.h"
#include "core/model/config.h"

static const char *const RENAMED[][2] = {{"layers_num", "num_hidden_layers"},
                                         {"hidden_size", "hidden_size"},
                                         {"heads_num", "num_attention_heads"},
                                         {"feedforward_size", "intermediate_size"},
                                         {"max_seq_length", "max_position_embeddings"},
                                         {"hidden_act", "hidden_act"},
                                         {"dropout", "hidden_dropout_prob"},
                                         {"dropout", "attention_probs_dropout_prob"}};

// Any other value makes it another architecture than BERT's.
static const char *const FIXED[][2] = {{"encoder", "\"transformer\""},
                                       {"mask", "\"fully_visible\""},
                                       {"layernorm_positioning", "\"post\""},
                                       {"layernorm", "\"normal\""},
                                       {"feed_forward", "\"dense\""},
                                       {"decoder", "null"},
                                       {"tie_weights", "true"},
                                       {"factorized_embedding_parameterization", "false"},
                                       {"parameter_sharing", "false"},
                                       {"relative_position_embedding", "false"},
                                       {"remove_embedding_layernorm", "false"},
                                       {"remove_transformer_bias", "false"},
                                       {"remove_attention_scale", "false"},
                                       {"has_residual_attention", "false"}};

cb_status cb_config_translate_uer(json_t **json, const char *path, cb_error *err) {
    if (!json_object_get(*json, "layers_num") && !json_object_get(*json, "feedforward_size"))
        return CB_OK;
    for (size_t i = 0; i < CB_COUNT(FIXED); i++) {
        const json_t *value = json_object_get(*json, FIXED[i][0]);
        const cb_json_excerpt given = cb_json_format(value);
        CB_TRY(cb_json_memory(err));
        if (value && strcmp(given.text, FIXED[i][1]) != 0)
            return CB_FAIL(err, CB_BAD_INPUT,
                           "%s: \"%s\" is %s, which makes this another model than BERT. Set it to "
                           "%s, or choose one of the configs under models/bert.",
                           path, FIXED[i][0], given.text, FIXED[i][1]);
    }
    if (strstr(cb_json_format(json_object_get(*json, "embedding")).text, "sinusoidal"))
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: \"embedding\" has sinusoidal positions, and BERT's are learnt. Make it "
                       "word, pos and seg.",
                       path);
    const json_t *width = json_object_get(*json, "emb_size");
    if (width && !json_equal(width, json_object_get(*json, "hidden_size")))
        return CB_FAIL(
            err, CB_BAD_INPUT,
            "%s: \"emb_size\" is not \"hidden_size\", as it is in BERT. Make them equal.", path);
    json_t *ours = json_object();
    for (size_t i = 0; i < CB_COUNT(RENAMED); i++)
        json_object_set(ours, RENAMED[i][1], json_object_get(*json, RENAMED[i][0]));
    json_decref(*json);
    *json = ours;
    return cb_json_memory(err);
}
