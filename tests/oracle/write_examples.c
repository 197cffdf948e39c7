// Prints the examples that training would make of a file, one JSON object each.
#include <stdio.h>
#include <stdlib.h>

#include "core/base/thread_pool.h"
#include "core/tasks/task.h"
#include "tokenizer/open.h"

typedef struct {
    char **arguments;
    cb_tokenizer *tokenizer;
    cb_records records;
    cb_task task;
    cb_dataset dataset;
    cb_error err;
} job;

static void print(const cb_example *e) {
    printf("{\"first_length\": %d, \"ids\": [", e->first_length);
    for (int i = 0; i < e->length; i++)
        printf("%s%d", i ? "," : "", e->ids[i]);
    printf("], \"marks\": [");
    for (int i = 0; i < e->mark_count; i++)
        printf("%s[%d,%d]", i ? "," : "", e->marks[i].position, e->marks[i].id);
    puts("]}");
}

static cb_status write_examples(void *context) {
    job *j = context;
    cb_error *err = &j->err;
    CB_TRY(cb_tokenizer_open(j->arguments[1], &j->tokenizer, err));
    CB_TRY(cb_records_read(&j->records, j->arguments[2], &(cb_layout){0}, CB_LABELLED, err));
    CB_TRY(cb_labels_collect(&j->task.labels, &j->records, err));
    j->task.type = cb_task_type_for(j->task.labels.type);
    cb_task_set_length(&j->task, (int)strtol(j->arguments[3], NULL, 10),
                       (int)strtol(j->arguments[4], NULL, 10));
    CB_TRY(cb_task_encode(&j->task, j->tokenizer, &j->records, CB_LABELLED, &j->dataset, err));
    for (size_t i = 0; i < j->dataset.count; i++)
        print(&j->dataset.examples[i]);
    return CB_OK;
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: write_examples TOKENIZER DATA LENGTH STRIDE\n", stderr);
        return CB_BAD_INPUT;
    }
    job j = {.arguments = argv};
    const cb_status status = cb_pool_run(&(cb_thread_pool){.threads = 2}, write_examples, &j);
    if (status != CB_OK)
        fprintf(stderr, "write_examples: %s\n", j.err.message);
    cb_dataset_free(&j.dataset);
    cb_task_free(&j.task);
    cb_records_free(&j.records);
    if (j.tokenizer)
        j.tokenizer->destroy(j.tokenizer);
    return (int)status;
}
