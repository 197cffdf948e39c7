#include "core/model/registry.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/memory.h"

enum { MOST_IN_A_LAYER = 16, MOST_OUTSIDE_LAYERS = 64 };

cb_status cb_inventory_reserve(cb_inventory *inventory, cb_error *err) {
    inventory->capacity = MOST_OUTSIDE_LAYERS + MOST_IN_A_LAYER * (size_t)inventory->config->layers;
    CB_TRY(CB_NEW(inventory->params, inventory->capacity, err));
    CB_TRY(CB_NEW(inventory->origins, inventory->capacity, err));
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers is meant
    return CB_NEW(inventory->tensors, inventory->capacity, err);
}

void cb_inventory_free(cb_inventory *inventory) {
    free(inventory->params);
    free(inventory->origins);
    free(inventory->tensors);
    *inventory = (cb_inventory){0};
}

cb_memory_plan cb_inventory_plan(const cb_inventory *inventory, int max_length) {
    return (cb_memory_plan){.params = inventory->params,
                            .param_count = inventory->param_count,
                            .tensors = inventory->tensors,
                            .tensor_count = inventory->tensor_count,
                            .max_rows = inventory->max_rows,
                            .max_length = max_length,
                            .head_size = inventory->config->hidden / inventory->config->heads,
                            .norm_width =
                                CB_MAX(inventory->config->hidden, inventory->config->embedding)};
}

void cb_declare_tensor(cb_inventory *inventory, cb_tensor *tensor, cb_type type, int columns) {
    assert(inventory->tensor_count < inventory->capacity);
    *tensor =
        (cb_tensor){.type = type,
                    .capacity = inventory->head_rows ? inventory->head_rows : inventory->max_rows,
                    .columns = columns};
    inventory->tensors[inventory->tensor_count++] = tensor;
}

static cb_param *declare_param(cb_inventory *inventory, const char *module, const char *member,
                               cb_param_kind kind, int rows, int columns, cb_start start) {
    assert(inventory->param_count < inventory->capacity);
    inventory->origins[inventory->param_count] = (cb_origin){inventory->part, start};
    cb_param *param = &inventory->params[inventory->param_count++];
    *param = (cb_param){.kind = kind,
                        .rows = rows,
                        .columns = columns,
                        .most_rows = inventory->head_rows,
                        .frozen = inventory->frozen};
    snprintf(param->name, sizeof param->name, "%s%s.%s", inventory->scope, module, member);
    return param;
}

cb_param *cb_declare_table(cb_inventory *inventory, const char *module, int entries) {
    return declare_param(inventory, module, "weight", CB_TABLE, entries,
                         inventory->config->embedding, CB_START_NORMAL);
}

void cb_declare_dense(cb_inventory *inventory, cb_dense *dense, const char *module, int inputs,
                      int outputs, cb_activation activation) {
    dense->weight =
        declare_param(inventory, module, "weight", CB_MATRIX, outputs, inputs, CB_START_NORMAL);
    dense->bias = declare_param(inventory, module, "bias", CB_VECTOR, 1, outputs, CB_START_ZERO);
    dense->activation = activation;
    if (activation != CB_IDENTITY && !inventory->frozen)
        cb_declare_tensor(inventory, &dense->slope, inventory->activation_type, outputs);
}

void cb_declare_tied_dense(cb_inventory *inventory, cb_dense *dense, const char *module) {
    dense->weight = inventory->words;
    dense->weight->kind = CB_MATRIX;
    dense->weight->most_rows = inventory->head_rows;
    dense->bias =
        declare_param(inventory, module, "bias", CB_VECTOR, 1, dense->weight->rows, CB_START_ZERO);
}

void cb_declare_norm(cb_inventory *inventory, cb_norm *norm, const char *module, int width) {
    norm->weight = declare_param(inventory, module, "weight", CB_VECTOR, 1, width, CB_START_ONE);
    norm->bias = declare_param(inventory, module, "bias", CB_VECTOR, 1, width, CB_START_ZERO);
    norm->epsilon = (float)inventory->config->epsilon;
    if (!inventory->frozen) {
        cb_declare_tensor(inventory, &norm->normalized, inventory->activation_type, width);
        cb_declare_tensor(inventory, &norm->inverse_deviation, CB_F32, 1);
    }
}
