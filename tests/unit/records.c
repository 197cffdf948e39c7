#include "core/data/records.h"

#include <string.h>

#include "core/base/arithmetic.h"
#include "core/io/file.h"
#include "tests/support/unit.h"

static cb_records records;
static char warned[2048];
static const cb_layout detect = {0};

static void hear_warnings(void *context, cb_level level, const char *topic, const char *text) {
    (void)context, (void)topic;
    if (level == CB_WARNING)
        cb_string_append(warned, sizeof warned, "%s\n", text);
}

static cb_status read_as(const char *text, cb_layout layout, cb_labelling labelling) {
    warned[0] = '\0';
    cb_records_free(&records);
    static const cb_logger logger = {.message = hear_warnings};
    cb_set_logger(&logger);
    return cb_records_read(&records, scratch_file("r.csv", text), &layout, labelling, &err);
}

static cb_status read_labelled(const char *text, cb_layout layout) {
    return read_as(text, layout, CB_LABELLED);
}

// `want` is "TEXT COLUMNS>LABEL COLUMN[first/second/label]...".
static void check(const char *text, cb_layout layout, cb_labelling labelling, const char *want) {
    char shown[512] = "";
    assert_ok(read_as(text, layout, labelling));
    cb_string_append(shown, sizeof shown, "%s>%s", records.text,
                     records.label ? records.label : "");
    for (const cb_record *r = records.items; r < records.items + records.count; r++)
        cb_string_append(shown, sizeof shown, "[%.*s/%.*s/%.*s]", (int)r->first.size,
                         r->first.bytes, (int)r->second.size, r->second.bytes,
                         (int)r->label.text.size, r->label.text.bytes);
    assert_string_equal(shown, want);
}

static cb_layout glue(const char *name) {
    cb_layout layout = {0};
    assert_ok(cb_glue_find(name, &layout.glue, &err));
    return layout;
}

static void columns_are_detected_by_name_or_content(void **state) {
    (void)state;
    check("ID, Text ,score,LABEL\n7,a,3, x\xc2\xa0\n", detect, CB_LABELLED, "Text>LABEL[a//x]");
    check("When,Comment,Rating\n2024-03-01 10:00:01,ok,1\n2024-03-01 10:00:02,ok,0\n", detect,
          CB_LABELLED, "Comment>Rating[ok//1][ok//0]");
    check("When,Remark,label\n2024-03-01 10:00:01,so so,1\n", detect, CB_LABELLED,
          "Remark>label[so so//1]");
    check("Hypothesis,premise,target\nh,p,1\n", detect, CB_LABELLED,
          "premise,Hypothesis>target[p/h/1]");
    check(",user_id,Remark,,Mood\n0,u 1,so good,,up\n1,u 1,so bad,,down\n2,u 2,a joy,,up\n"
          "3,u 2,no joy,,down\n",
          detect, CB_LABELLED, "Remark>Mood[so good//up][so bad//down][a joy//up][no joy//down]");
    check("1\t这本书很好\n0\t这本书不好\n", detect, CB_LABELLED,
          "2>1[这本书很好//1][这本书不好//0]");
}

static void unclear_columns_are_listed_with_the_flag(void **state) {
    (void)state;
    assert_fails(read_labelled("p,q,label\none two,two one,1\n", detect), CB_BAD_INPUT,
                 "1 'p', 2 'q', 3 'label'", "--text");
    assert_fails(read_labelled("text,score,category\na,1,x\n", detect), CB_BAD_INPUT, "--label");
    assert_fails(read_labelled("index,text\n0,a\n1,b\n", detect), CB_BAD_INPUT, "--label");
    assert_fails(read_labelled("text,label,label\na,1,0\n", (cb_layout){.label = "label"}),
                 CB_BAD_INPUT, "more than one column 'label'");
    const char *const file = "text,label\na,1\n";
    assert_fails(read_labelled(file, (cb_layout){.text = "3"}), CB_BAD_INPUT, "no column '3'");
    assert_fails(read_labelled(file, (cb_layout){.text = "1,text"}), CB_BAD_INPUT, "each once");
    assert_fails(read_labelled(file, (cb_layout){.text = "1", .label = "1"}), CB_BAD_INPUT,
                 "cannot be the label");
}

static void given_columns_are_joined_and_spelled_to_be_found_again(void **state) {
    (void)state;
    check("A,\"b,c\",D d,y\n1,2,3,x\n4,,6,z\n", (cb_layout){.text = "dd, 2,a", .label = "4"},
          CB_LABELLED, "D d,2,A>y[3/2 1/x][6/4/z]");
    assert_true(records.is_pair);
}

static void rows_without_a_label_are_reported_or_kept(void **state) {
    (void)state;
    const char *const file = "text,label\na,1\nb, \n,\n,0\nTotal,1\n";
    check(file, detect, CB_LABELLED, "text>label[a//1][//0][Total//1]");
    assert_int_equal(records.skipped, 2);
    assert_int_equal(records.items[1].line, 5);
    assert_non_null(strstr(warned, "2 rows with no label, from line 3"));
    assert_non_null(strstr(warned, "1 row with an empty text, from line 5"));
    assert_non_null(strstr(warned, "r.csv:6: this looks like a row of totals"));
    check(file, detect, CB_UNLABELLED, "text>[a//][b//][//][//][Total//]");
    check("a, b\n\nc\n", detect, CB_UNLABELLED, "1>[a, b//][//][c//]");
    assert_fails(read_labelled("text,label\na,\n", detect), CB_BAD_INPUT, "no row has a label");
    assert_fails(read_labelled("text,label\n,1\n", detect), CB_BAD_INPUT, "any text");
    assert_fails(read_labelled("text,label\n", detect), CB_BAD_INPUT, "no rows");
}

static void remembered_names_come_before_detection(void **state) {
    (void)state;
    const cb_layout one = {.remembered_text = "note", .remembered_label = "kind"};
    check("text,label,Note,kind\na,1,b,x\n", one, CB_LABELLED, "Note>kind[b//x]");
    check("text,label\na,1\n", one, CB_LABELLED, "text>label[a//1]");
    assert_fails(read_labelled("text_a,text_b,label\na,b,1\n", one), CB_BAD_INPUT, "one text");
    const cb_layout pair = {.remembered_text = "p,q"};
    check("a b\tc d\n", pair, CB_UNLABELLED, "1,2>[a b/c d/]");
    assert_fails(read_labelled("text,label\na b,1\n", pair), CB_BAD_INPUT, "pair of texts");
}

static void remembered_numbers_do_not_pick_a_wrong_column_silently(void **state) {
    (void)state;
    const cb_layout layout = {.remembered_text = "1", .remembered_label = "2"};
    check("so good,1\nso bad,0\n", layout, CB_LABELLED, "1>2[so good//1][so bad//0]");
    assert_string_equal(warned, "");
    check("1,so good\n0,so bad\n", layout, CB_LABELLED, "2>1[so good//1][so bad//0]");
    check("who,text\nsome one,so good\n", layout, CB_UNLABELLED, "text>[so good//]");
    check("a b\tthis is much longer.\n", layout, CB_UNLABELLED, "1>[a b//]");
    assert_non_null(strstr(warned, "assuming --text 1"));
}

static void commas_among_digits_are_settled_or_asked_about(void **state) {
    (void)state;
    check("text;label\na;3,5\nb;4\n", detect, CB_LABELLED, "text>label[a//3.5][b//4]");
    check("text\tlabel\na\t-1.234,5\nb\t1.000\n", detect, CB_LABELLED,
          "text>label[a//-1234.5][b//1000]");
    check("text\tlabel\na\t1,234\nb\t0.5\n", detect, CB_LABELLED, "text>label[a//1234][b//0.5]");
    check("text\tlabel\na\t1,0\nb\t0,0\n", detect, CB_LABELLED, "text>label[a//1.0][b//0.0]");
    check("text;label\na;1,4,7\nb;3,5\n", detect, CB_LABELLED, "text>label[a//1,4,7][b//3,5]");
    const char *const either = "text\tlabel\na\t4\nb\t3,5\n", *const thousands =
                                                                  "text;label\na;1,250\n";
    assert_fails(read_labelled(either, detect), CB_BAD_INPUT, "r.csv:3:", "--task regress",
                 "--task multilabel");
    check(either, (cb_layout){.label_type = CB_LABEL_NUMBER}, CB_LABELLED,
          "text>label[a//4][b//3.5]");
    check(either, (cb_layout){.label_type = CB_LABEL_SET}, CB_LABELLED, "text>label[a//4][b//3,5]");
    assert_fails(read_labelled(thousands, detect), CB_BAD_INPUT, "r.csv:2:", "--decimal-mark");
    check(thousands, (cb_layout){.decimal_mark = ','}, CB_LABELLED, "text>label[a//1.250]");
    check(thousands, (cb_layout){.decimal_mark = '.'}, CB_LABELLED, "text>label[a//1250]");
}

static void columns_of_yes_and_no_are_a_list_of_labels(void **state) {
    (void)state;
    check("text\tlabel\na\t[0, 1, 1]\nb\t[0. 0. 0.]\n", detect, CB_LABELLED,
          "text>label[a//[1,2,]][b//[]]");
    const cb_layout layout = {.label = "rude,spam"};
    check("text,rude,spam\na,1,TRUE\nb,0,\nc,,\n", layout, CB_LABELLED,
          "text>rude,spam[a//[\"rude\",\"spam\",]][b//[]]");
    assert_int_equal(records.skipped, 1);
    assert_fails(read_labelled("text,rude,spam\na,1,-1\n", layout), CB_BAD_INPUT,
                 "r.csv:2:", "neither");
}

static void every_glue_layout_is_read(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"cola", "x1\t0\t*\t\"a\nx1\t1\t\tb\"", "4>2[\"a//0][b\"//1]"},
        {"SST-2", "sentence\tlabel\n\"a, b\"\t1\n", "sentence>label[\"a, b\"//1]"},
        {"mrpc", "\xef\xbb\xbfQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n1\t5\t6\ta\tb\n",
         "#1 String,#2 String>Quality[a/b/1]"},
        {"stsb", "index\tgenre\tsentence1\tsentence2\tscore\n0\tg\ta\tb\t2.5\n",
         "sentence1,sentence2>score[a/b/2.5]"},
        {"MNLI", "index\tsentence1\tsentence2\tlabel1\tgold_label\n0\ta\tb\tneutral\tentailment\n",
         "sentence1,sentence2>gold_label[a/b/entailment]"},
        {"QNLI", "index\tquestion\tsentence\tlabel\n0\ta\tb\tentailment\n",
         "question,sentence>label[a/b/entailment]"},
        {"RTE", "index\tsentence1\tsentence2\tlabel\n0\ta\tb\tentailment\n",
         "sentence1,sentence2>label[a/b/entailment]"},
        {"WNLI", "index\tsentence1\tsentence2\tlabel\n0\ta\tb\t1\n",
         "sentence1,sentence2>label[a/b/1]"},
        {"QQP",
         "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n0\t1\t2\t\"a\n\"\tb\t0\n"
         "1\t3\t4\tc\td\t1\n",
         "question1,question2>is_duplicate[c/d/1]"},
    };
    for (size_t i = 0; i < CB_COUNT(cases); i++)
        check(cases[i][1], glue(cases[i][0]), CB_LABELLED, cases[i][2]);
    assert_int_equal(records.skipped, 2);
    assert_fails(read_labelled("sentence\tlabel\na\n", glue("SST")), CB_BAD_INPUT, "r.csv:2:");
}

static void a_glue_model_reads_test_files_and_ordinary_tables(void **state) {
    (void)state;
    check("index\tsentence\n0\t\"a, b\"\n", glue("CoLA"), CB_UNLABELLED, "sentence>[\"a, b\"//]");
    check("text,label\n\"a, b\",1\n", glue("CoLA"), CB_LABELLED, "text>label[a, b//1]");
    check("sentence,label\n\"a, b\",1\n", glue("SST"), CB_LABELLED, "sentence>label[a, b//1]");
    assert_fails(read_labelled("index\tsentence\n0\ta\n", glue("SST")), CB_BAD_INPUT, "labels");
    assert_fails(read_labelled("text,label\na,1\n", glue("RTE")), CB_BAD_INPUT, "pair of texts");
}

static void glue_files_are_found_under_either_folder(void **state) {
    (void)state;
    char path[CB_PATH_SIZE];
    const char *const dev = scratch_file("glue/RTE/dev.tsv", "");
    const cb_glue_task *task = glue("rte").glue;
    assert_ok(cb_glue_path(task, scratch_path("glue"), task->dev, path, &err));
    assert_string_equal(path, dev);
    assert_ok(cb_glue_path(task, scratch_path("glue/RTE"), task->dev, path, &err));
    assert_string_equal(path, dev);
    assert_fails(cb_glue_path(glue("WNLI").glue, scratch_path("glue/RTE/"), "dev.tsv", path, &err),
                 CB_BAD_INPUT, "WNLI/dev.tsv", "--data-dir");
    assert_fails(cb_glue_find("SST-5", &task, &err), CB_BAD_INPUT, "'SST-5'", "STS-B");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_detected_by_name_or_content),
        cmocka_unit_test(unclear_columns_are_listed_with_the_flag),
        cmocka_unit_test(given_columns_are_joined_and_spelled_to_be_found_again),
        cmocka_unit_test(rows_without_a_label_are_reported_or_kept),
        cmocka_unit_test(remembered_names_come_before_detection),
        cmocka_unit_test(remembered_numbers_do_not_pick_a_wrong_column_silently),
        cmocka_unit_test(commas_among_digits_are_settled_or_asked_about),
        cmocka_unit_test(columns_of_yes_and_no_are_a_list_of_labels),
        cmocka_unit_test(every_glue_layout_is_read),
        cmocka_unit_test(a_glue_model_reads_test_files_and_ordinary_tables),
        cmocka_unit_test(glue_files_are_found_under_either_folder),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cb_records_free(&records);
    return failures;
}
