// Prints the label of each text; or its JSON, if the model is no classifier.
//
//     cc predict.c $(pkg-config --cflags --libs corebert) -o predict
//     ./predict runs/reviews 'A fine film.' 'Dull.'
#include <corebert.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s MODEL TEXT...\n", argv[0]);
        return COREBERT_BAD_INPUT;
    }
    corebert_context *context = corebert_context_new();
    if (!context)
        return COREBERT_FAILED;

    const char *options[] = {"model", argv[1], NULL};
    const char *const *texts = (const char *const *)argv + 2;
    const size_t count = (size_t)argc - 2;
    corebert_model *model;
    corebert_predictions *predictions = NULL;
    corebert_status status = corebert_model_load(context, options, &model);
    if (status == COREBERT_OK)
        status = corebert_model_predict(model, count, texts, NULL, NULL, &predictions);
    if (status != COREBERT_OK)
        fprintf(stderr, "%s\n", corebert_error(context));

    for (size_t row = 0; predictions && row < count; row++) {
        const char *label = corebert_predictions_label(predictions, row);
        puts(label ? label : corebert_predictions_json(predictions, row));
    }
    corebert_predictions_free(predictions);
    corebert_model_free(model);
    corebert_context_free(context);
    return status;
}
