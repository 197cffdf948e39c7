// Fine-tunes a model on a labelled file, and prints the run's summary.
//
//     cc train.c $(pkg-config --cflags --libs corebert) -o train
//     ./train google-bert/bert-base-uncased reviews.csv runs/reviews
#include <corebert.h>
#include <stdio.h>

static void print_log(void *user, corebert_level level, const char *topic, const char *text) {
    (void)user;
    fprintf(stderr, "%s: %s\n",
            topic                       ? topic
            : level == COREBERT_WARNING ? "warning"
                                        : "note",
            text);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s MODEL DATA OUTPUT\n", argv[0]);
        return COREBERT_BAD_INPUT;
    }
    corebert_context *context = corebert_context_new();
    if (!context)
        return COREBERT_FAILED;
    corebert_on_log(context, print_log, NULL);

    const char *options[] = {"model", argv[1], "data", argv[2], "output", argv[3], NULL};
    const corebert_status status = corebert_train(context, options);
    if (status == COREBERT_OK)
        fputs(corebert_result(context), stdout);
    else
        fprintf(stderr, "%s\n", corebert_error(context));

    corebert_context_free(context);
    return status;
}
