// Downloads from a mock hub, which keeps its weights on a second server as the real one does.
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/io/file.h"
#include "core/io/hub/hub.h"
#include "tests/support/faults.h"
#include "tests/support/hub_environment.h"
#include "tests/support/server.h"

#define SNAPSHOT "snapshots/" COMMIT
#define OTHER_COMMIT "ffffffffffffffffffffffffffffffffffffffff"
#define AT_COMMIT "X-Repo-Commit: " COMMIT "\r\n"
#define BUSY "Retry-After: 0\r\n"
// From sha256sum and git hash-object.
#define WEIGHTS_SHA256 "12931b8b44da3101e48db833a4cafadff11ec8d87d82d4b47e3ea5730719ac6f"
#define CONFIG_SHA1 "0cffcb348ff9cec9cd41492a9e5c5a41d86ce96e"
#define BLOB "blobs/" WEIGHTS_SHA256
#define PARTIAL BLOB ".corebert.incomplete"

enum { WEIGHTS_SIZE = 300000, CHUNK = 120000 };

static char weights[WEIGHTS_SIZE + 1], folder[CB_PATH_SIZE];
static http_server hub, store;

// Answers in the usual handler's place, or returns false.
typedef bool override(const http_request *request);

static struct {
    override *hub, *store;
    const char *weights_name;
    int status; // with `headers`, what answer_all() sends
    const char *headers;
    atomic_int requests, downloads, unpinned, store_requests, hub_tokens, store_tokens;
    atomic_size_t first_byte; // of the store's last request
} mock;

static struct {
    double share;
    int endings;
    bool went_back;
} progress;

// ---- The mock

// Sends at most `limit` bytes of the body that the headers promise.
static void send_weights(const http_request *request, size_t first, int limit) {
    if (first)
        respond(request, 206, "Content-Length: %zu\r\nContent-Range: bytes %zu-%d/%d\r\n",
                WEIGHTS_SIZE - first, first, WEIGHTS_SIZE - 1, WEIGHTS_SIZE);
    else
        respond(request, 200, "Content-Length: %d\r\nETag: \"stores-own\"\r\n", WEIGHTS_SIZE);
    dprintf(request->connection, "%.*s", limit, weights + first);
}

static void serve_store(const http_request *request) {
    mock.store_requests++;
    mock.store_tokens += request->authorization[0] != '\0';
    mock.first_byte = request->first_byte;
    if (!mock.store || !mock.store(request))
        send_weights(request, request->first_byte, WEIGHTS_SIZE);
}

// A small file holds its own name. Only the config's ETag is a digest; the others' is a letter.
static void serve_small_file(const http_request *request, const char *file) {
    if (!strstr(request->target, "/api/")) {
        respond(request, 307, AT_COMMIT "Location: /api/" COMMIT "/%s\r\nContent-Length: 5\r\n",
                file);
        file = "moved";
    } else {
        respond(request, 200, "etag: W/\"%s\"\r\ncontent-length: %zu\r\n",
                *file == 'c' ? CONFIG_SHA1 : (char[]){*file, 0}, strlen(file));
    }
    if (!request->is_head)
        dprintf(request->connection, "%s", file);
}

static void serve_hub(const http_request *request) {
    const char *file = strrchr(request->target, '/') + 1;
    mock.requests++;
    mock.downloads += !request->is_head;
    mock.unpinned += !strstr(request->target, COMMIT);
    mock.hub_tokens += strcmp(request->authorization, "Bearer secret") == 0;
    if (mock.hub && mock.hub(request))
        return;
    if (strcmp(file, mock.weights_name) == 0)
        respond(request, 302,
                AT_COMMIT "X-Linked-Etag: \"%s\"\r\nX-Linked-Size: %d\r\nLocation: %s/signed\r\n",
                WEIGHTS_SHA256, WEIGHTS_SIZE, store.url);
    else if (strstr("config.json tokenizer_config.json vocab.txt modules.json", file))
        serve_small_file(request, file);
    else
        respond(request, 404, AT_COMMIT "X-Error-Code: EntryNotFound\r\n");
}

static bool answer_all(const http_request *request) {
    respond(request, mock.status, "%s", mock.headers);
    return true;
}

static int set_up(void **state) {
    (void)state;
    reset_hub_environment();
    memset(&mock, 0, sizeof mock);
    memset(&progress, 0, sizeof progress);
    mock.weights_name = "model.safetensors";
    server_start(&hub, serve_hub);
    server_start(&store, serve_store);
    return setenv("HF_ENDPOINT", hub.url, 1);
}

static int tear_down(void **state) {
    (void)state;
    server_stop(&hub);
    server_stop(&store);
    return 0;
}

// ---- The client

static void watch(void *context, const char *stage, double share, const char *details) {
    (void)context, (void)details;
    if (!stage || strcmp(stage, "model.safetensors") != 0)
        return;
    progress.went_back |= share < progress.share;
    progress.share = share;
}

static void listen_to(void *context, cb_level level, const char *topic, const char *text) {
    char line[96];
    snprintf(line, sizeof line, "model.safetensors, %s", cb_format_bytes(WEIGHTS_SIZE).text);
    if (level == CB_FACT)
        progress.endings += strcmp(topic, "downloaded") == 0 && strcmp(text, line) == 0;
    else
        hear(context, level, topic, text);
}

static cb_status locate(const char *name, cb_need need) {
    static const cb_logger logger = {.message = listen_to, .progress = watch};
    cb_set_logger(&logger);
    return cb_hub_locate(name, need, folder, &err);
}

static cb_status get_model(void) {
    return locate("owner/model", CB_NEED_MODEL);
}

static bool is_cached(const char *entry) {
    return access(scratch_path(cached(entry)), F_OK) == 0;
}

static void assert_cached(const char *entry, const char *want) {
    cb_buffer content = {0};
    assert_ok(cb_file_read(scratch_path(cached(entry)), 1 << 20, &content, &err));
    assert_int_equal(content.size, strlen(want));
    assert_memory_equal(content.bytes, want, content.size);
    cb_buffer_free(&content);
}

static void assert_gets_model(void) {
    assert_ok(get_model());
    assert_string_equal(folder, scratch_path(cached(SNAPSHOT)));
    assert_cached(SNAPSHOT "/model.safetensors", weights);
    assert_false(is_cached(PARTIAL));
}

// ---- Good servers

static void a_download_has_the_standard_layout(void **state) {
    (void)state;
    assert_gets_model();
    assert_cached("refs/main", COMMIT);
    assert_cached("blobs/" CONFIG_SHA1, "config.json");
    assert_cached(SNAPSHOT "/vocab.txt", "vocab.txt");
    assert_cached(".no_exist/" COMMIT "/added_tokens.json", "");
    char target[128] = "";
    const char *link = scratch_path(cached(SNAPSHOT "/model.safetensors"));
    assert_return_code(readlink(link, target, sizeof target - 1), 0);
    assert_string_equal(target, "../../" BLOB);
    assert_int_equal(mock.unpinned, 1);
    assert_int_equal(progress.endings, 1);

    mock.requests = 0;
    assert_gets_model();
    assert_int_equal(mock.requests, 0);
}

static void only_what_is_needed_and_missing_is_fetched(void **state) {
    (void)state;
    assert_ok(locate("owner/model", CB_NEED_TOKENIZER));
    assert_int_equal(mock.store_requests, 0);
    mock.downloads = 0;
    assert_gets_model();
    assert_int_equal(mock.downloads, 1);

    unlink(scratch_path(cached(SNAPSHOT "/model.safetensors")));
    assert_gets_model();
    assert_int_equal(mock.downloads, 1);
    unlink(scratch_path(cached(BLOB)));
    assert_gets_model();
    assert_int_equal(mock.downloads, 2);
}

static bool know_one_revision(const http_request *request) {
    if (strstr(request->target, COMMIT) || strstr(request->target, "/resolve/refs%2Fpr%2F1/"))
        return false;
    respond(request, 404, "X-Error-Code: RevisionNotFound\r\n");
    return true;
}

static void revisions_are_resolved(void **state) {
    (void)state;
    mock.hub = know_one_revision;
    assert_fails(locate("owner/model@v2", CB_NEED_MODEL), CB_BAD_INPUT, "no revision v2");
    assert_ok(locate("owner/model@" COMMIT, CB_NEED_MODEL));
    assert_false(is_cached("refs"));
    assert_ok(locate("owner/model@refs/pr/1", CB_NEED_MODEL));
    assert_cached("refs/refs/pr/1", COMMIT);
}

static void the_token_goes_only_to_the_hub(void **state) {
    (void)state;
    setenv("HF_TOKEN", "secret", 1);
    assert_gets_model();
    assert_int_equal(mock.hub_tokens, mock.requests);
    assert_int_equal(mock.store_requests, 1);
    assert_int_equal(mock.store_tokens, 0);
}

static bool sends_token(void) {
    mock.hub_tokens = 0;
    assert_ok(cb_hub_fetch("owner/model", "absent.json", folder, NULL, &err));
    return mock.hub_tokens > 0;
}

static void the_token_is_chosen_as_by_huggingface_hub(void **state) {
    (void)state;
    mock.hub = answer_all, mock.status = 404, mock.headers = "";
    setenv("HF_TOKEN_PATH", scratch_file("token", "secret\n"), 1);
    assert_true(sends_token());
    setenv("HUGGING_FACE_HUB_TOKEN", "another", 1);
    assert_false(sends_token());
    setenv("HF_TOKEN", "secret", 1);
    assert_true(sends_token());
    setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", 1);
    assert_false(sends_token());
    unsetenv("HF_TOKEN"), unsetenv("HUGGING_FACE_HUB_TOKEN");
    assert_false(sends_token());
}

static cb_status refuse_config(void *context, const char *snapshot, cb_error *error) {
    (void)context;
    assert_string_equal(snapshot, scratch_path(cached(SNAPSHOT)));
    assert_cached(SNAPSHOT "/config.json", "config.json");
    return CB_FAIL(error, CB_BAD_INPUT, "no encoder");
}

static void a_model_is_judged_before_its_weights_come(void **state) {
    (void)state;
    assert_fails(cb_hub_locate_model("owner/model", refuse_config, NULL, folder, &err),
                 CB_BAD_INPUT, "no encoder");
    assert_int_equal(mock.store_requests, 0);
}

static bool knows(const char *file) {
    bool is_known;
    assert_ok(cb_hub_fetch("owner/model", file, folder, &is_known, &err));
    assert_string_equal(folder, scratch_path(cached(SNAPSHOT)));
    return is_known;
}

static void further_files_come_from_the_cached_commit(void **state) {
    (void)state;
    assert_true(knows("modules.json"));
    assert_cached("refs/main", COMMIT);
    assert_true(knows("1_Pooling/config.json") && knows("absent.json"));
    assert_cached(SNAPSHOT "/1_Pooling/config.json", "config.json");
    assert_int_equal(mock.unpinned, 1);
    assert_fails(cb_hub_fetch("owner/model", "../config.json", folder, NULL, &err), CB_BAD_INPUT,
                 "no plain path");

    server_stop(&hub);
    const bool knows_old = knows("modules.json") && knows("absent.json"), knows_new = knows("new");
    server_start(&hub, serve_hub);
    assert_true(knows_old && !knows_new);
}

static void a_proxy_is_used(void **state) {
    (void)state;
    setenv("HF_ENDPOINT", store.url, 1);
    setenv("http_proxy", hub.url, 1);
    assert_ok(locate("owner/model", CB_NEED_TOKENIZER));
    assert_int_equal(mock.store_requests, 0);
}

static bool refuse_added_tokens(const http_request *request) {
    return strstr(request->target, "added_tokens") && answer_all(request);
}

static void a_bare_not_found_leaves_no_mark(void **state) {
    (void)state;
    mock.hub = refuse_added_tokens;
    mock.status = 404, mock.headers = "";
    assert_gets_model();
    assert_false(is_cached(".no_exist/" COMMIT "/added_tokens.json"));
}

static void release_lock(void *lock, cb_level level, const char *topic, const char *text) {
    (void)level, (void)topic;
    if (strstr(text, "Waiting") && mock.downloads == 0) {
        close(*(int *)lock);
        *(int *)lock = -1;
    }
}

static void a_second_download_waits_for_the_first(void **state) {
    (void)state;
    const char *path = scratch_file(cached("../.locks/models--owner--model/corebert.lock"), "");
    int lock = open(path, O_RDWR);
    assert_return_code(flock(lock, LOCK_EX), 0);
    const cb_logger logger = {.context = &lock, .message = release_lock};
    cb_set_logger(&logger);
    assert_ok(cb_hub_locate("owner/model", CB_NEED_MODEL, folder, &err));
    cb_set_logger(NULL);
    assert_int_equal(lock, -1);
}

// ---- Unusable models

static void refusals_are_explained(void **state) {
    (void)state;
    const struct {
        int status;
        const char *headers, *message;
    } cases[] = {{401, "", "HF_TOKEN"},
                 {404, "X-Error-Code: RepoNotFound\r\n", "no such model"},
                 {403, "X-Error-Code: GatedRepo\r\n", "gated"},
                 {404, "", "no such model"},
                 {403, "", "refuses to give config.json"}};
    mock.hub = answer_all;
    for (size_t i = 0; i < CB_COUNT(cases); i++) {
        mock.status = cases[i].status, mock.headers = cases[i].headers;
        assert_fails(get_model(), CB_BAD_INPUT, "owner/model", cases[i].message);
    }
    assert_false(cb_is_folder(scratch_path(hub_home)));
}

static bool refuse_tokenizer_config(const http_request *request) {
    return strstr(request->target, "tokenizer_config") && answer_all(request);
}

static void a_forbidden_file_is_not_taken_for_absent(void **state) {
    (void)state;
    mock.hub = refuse_tokenizer_config, mock.headers = "X-Error-Message: Ask your admin\r\n";
    for (mock.status = 401; mock.status <= 403; mock.status += 2)
        assert_fails(get_model(), CB_BAD_INPUT, "tokenizer_config.json", "Ask your admin");
    mock.hub = NULL, mock.store = answer_all, mock.status = 403;
    assert_fails(get_model(), CB_BAD_INPUT, "model.safetensors", "Ask your admin");
}

static bool serve_index(const http_request *request) {
    static const char index[] = "{\"weight_map\": {\"a\": \"part-1.safetensors\"}}";
    if (!strstr(request->target, "/model.safetensors.index.json"))
        return false;
    respond(request, 200, AT_COMMIT "ETag: \"i\"\r\nContent-Length: %zu\r\n", strlen(index));
    if (!request->is_head)
        dprintf(request->connection, "%s", index);
    return true;
}

static void assert_downloaded(const char *name) {
    char path[CB_PATH_SIZE];
    assert_ok(get_model());
    assert_ok(cb_path_join(path, folder, name, &err));
    assert_true(cb_is_file(path));
}

static void weights_may_be_pytorchs(void **state) {
    (void)state;
    mock.weights_name = "model.onnx";
    assert_fails(get_model(), CB_BAD_INPUT, "has no model.safetensors");
    assert_int_equal(mock.downloads, 0);
    mock.weights_name = "pytorch_model.bin";
    assert_downloaded(mock.weights_name);
}

static void an_index_brings_its_shards(void **state) {
    (void)state;
    mock.hub = serve_index, mock.weights_name = "part-2.safetensors";
    assert_fails(get_model(), CB_BAD_INPUT, "has no part-1.safetensors");
    mock.weights_name = "part-1.safetensors";
    assert_downloaded(mock.weights_name);
}

// ---- Bad networks

static void an_unreachable_hub_is_not_retried(void **state) {
    (void)state;
    server_stop(&hub);
    const cb_status status = get_model();
    server_start(&hub, serve_hub);
    assert_fails(status, CB_FAILED, "corebert export", "HF_HUB_OFFLINE");
    assert_string_equal(heard, "");
}

static bool falter(const http_request *request) {
    if (mock.requests == 2 || mock.requests == 3)
        respond(request, mock.requests == 2 ? 429 : 503, BUSY);
    return mock.requests <= 3; // the first gets no answer at all
}

static void passing_faults_are_retried(void **state) {
    (void)state;
    mock.hub = falter;
    assert_gets_model();
    assert_non_null(strstr(heard, "HTTP status 429. Trying again in 0 s"));
}

static bool limit_once(const http_request *request) {
    return mock.requests == 1 && answer_all(request);
}

static void a_rate_limit_is_waited_for(void **state) {
    (void)state;
    mock.hub = answer_all, mock.status = 429, mock.headers = BUSY;
    assert_fails(get_model(), CB_FAILED, "limits the rate", "HF_TOKEN");
    mock.headers = "RateLimit: \"resolvers\";r=0;t=7199\r\n";
    assert_fails(get_model(), CB_FAILED, "limits the rate", "again in 2 h");
    mock.hub = limit_once, mock.requests = 0;
    mock.headers = "RateLimit: \"resolvers\";r=0;t=0\r\n" BUSY;
    assert_gets_model();
    assert_non_null(strstr(heard, "too many requests, HTTP status 429. Trying again in 1 s"));
}

static bool cut(const http_request *request) {
    send_weights(request, request->first_byte, CHUNK);
    return true;
}

static void a_cut_download_is_resumed(void **state) {
    (void)state;
    mock.store = cut;
    assert_gets_model();
    assert_int_equal(mock.store_requests, 3);
    assert_int_equal(mock.first_byte, 2 * CHUNK);
}

static bool cut_and_ignore_range(const http_request *request) {
    send_weights(request, 0, mock.store_requests == 1 ? CHUNK : WEIGHTS_SIZE);
    return true;
}

static void a_server_may_ignore_range(void **state) {
    (void)state;
    mock.store = cut_and_ignore_range;
    assert_gets_model();
    assert_int_equal(mock.first_byte, CHUNK);
    assert_false(progress.went_back);
}

static bool stall_once(const http_request *request) {
    if (mock.store_requests > 1)
        return false;
    cut(request);
    stall(request);
    return true;
}

static void a_stalled_download_is_resumed(void **state) {
    (void)state;
    setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.5", 1);
    mock.store = stall_once;
    assert_gets_model();
    assert_non_null(strstr(heard, "nothing came for 0.5 s"));
}

static bool cut_and_fail(const http_request *request) {
    return mock.store_requests == 1 ? cut(request) : answer_all(request);
}

static void a_broken_download_never_looks_whole(void **state) {
    (void)state;
    mock.store = cut_and_fail;
    mock.status = 500, mock.headers = BUSY;
    assert_fails(get_model(), CB_FAILED, "model.safetensors", "HTTP status 500");
    assert_false(is_cached(BLOB));
    setenv("HF_HUB_OFFLINE", "1", 1);
    assert_fails(locate("owner/model@" COMMIT, CB_NEED_MODEL), CB_BAD_INPUT, "model.safetensors");

    unsetenv("HF_HUB_OFFLINE");
    mock.store = NULL;
    assert_gets_model();
    assert_int_equal(mock.first_byte, CHUNK);
}

static bool is_downloading_weights(void *context) {
    (void)context;
    return mock.store_requests > 0;
}

static void a_cancelled_download_is_continued(void **state) {
    (void)state;
    static const cb_logger cancelling = {.is_cancelled = is_downloading_weights};
    mock.store = cut;
    cb_set_logger(&cancelling);
    assert_int_equal(cb_hub_locate("owner/model", CB_NEED_MODEL, folder, &err), CB_STOPPED);
    cb_set_logger(NULL);
    assert_int_equal(mock.store_requests, 1);
    assert_true(is_cached(PARTIAL));
    assert_false(is_cached(BLOB));
    mock.store = NULL;
    assert_gets_model();
}

static void an_unwritable_cache_names_the_variable(void **state) {
    (void)state;
    scratch_file(hub_home, "a file");
    assert_fails(get_model(), CB_FAILED, hub_home, "HF_HOME");
}

// ---- Bad servers

static void bad_headers_write_nothing(void **state) {
    (void)state;
    const struct {
        int status;
        const char *headers, *message;
    } cases[] = {
        {200, "ETag: a\r\nContent-Length: 1\r\n", "X-Repo-Commit"},
        {200, "X-Repo-Commit: ../../x\r\nETag: a\r\nContent-Length: 1\r\n", "X-Repo-Commit"},
        {200, "X-Repo-Commit: " COMMIT "/..\r\nETag: a\r\nContent-Length: 1\r\n", "X-Repo-Commit"},
        {200, AT_COMMIT "ETag: \"../../x\"\r\nContent-Length: 1\r\n", "ETag"},
        {200, AT_COMMIT "Content-Length: 1\r\n", "ETag"},
        {200, AT_COMMIT "ETag: a\r\n", "size"},
        {200, AT_COMMIT "ETag: a\r\nX-Linked-Size: -1\r\n", "size"},
        {200, AT_COMMIT "ETag: a\r\nX-Linked-Size: 99999999999999999999\r\n", "size"},
        {302, "Location: /again\r\n", "lead nowhere"},
        {302, "Location: file:///nonexistent\r\n", "unsafe address"},
        {400, "", "HTTP status 400"},
    };
    mock.hub = answer_all;
    for (size_t i = 0; i < CB_COUNT(cases); i++) {
        mock.status = cases[i].status, mock.headers = cases[i].headers;
        assert_fails(get_model(), CB_FAILED, cases[i].message);
    }
    mock.status = 200, mock.headers = AT_COMMIT "ETag: a\r\nContent-Length: 1\r\n";
    assert_fails(locate("owner/model@" OTHER_COMMIT, CB_NEED_MODEL), CB_FAILED, "another commit");
    assert_false(cb_is_folder(scratch_path(hub_home)));
}

static bool send_a_page(const http_request *request) {
    answer_all(request);
    dprintf(request->connection, "<html>");
    return true;
}

static bool send_too_much(const http_request *request) {
    answer_all(request);
    dprintf(request->connection, "%s!", weights);
    return true;
}

static void a_wrong_body_is_discarded(void **state) {
    (void)state;
    const struct {
        override *send;
        int status;
        const char *headers;
    } cases[] = {{send_a_page, 200, "Content-Length: 6\r\n"},
                 {send_a_page, 200, ""},
                 {send_a_page, 206, "Content-Range: bytes 7-12/300000\r\n"},
                 {send_a_page, 206, "Content-Range: bytes 0-5/6\r\n"},
                 {answer_all, 206, ""},
                 {send_too_much, 200, ""}};
    for (size_t i = 0; i < CB_COUNT(cases); i++) {
        mock.store = cases[i].send, mock.status = cases[i].status, mock.headers = cases[i].headers;
        assert_fails(get_model(), CB_FAILED, "wrong size");
        assert_false(is_cached(BLOB) || is_cached(PARTIAL));
    }
}

static bool alter_weights(const http_request *request) {
    send_weights(request, 0, WEIGHTS_SIZE - 1);
    dprintf(request->connection, "!");
    return true;
}

static bool alter_config(const http_request *request) {
    if (request->is_head || !strstr(request->target, "/config.json"))
        return false;
    respond(request, 200, "%s", "");
    dprintf(request->connection, "CONFIG.JSON");
    return true;
}

static void altered_bytes_never_get_their_name(void **state) {
    (void)state;
    mock.hub = alter_config;
    assert_fails(get_model(), CB_FAILED, "config.json", "checksum");
    assert_false(is_cached("blobs/" CONFIG_SHA1));
    mock.hub = NULL, mock.store = alter_weights;
    assert_fails(get_model(), CB_FAILED, "model.safetensors", "checksum");
    assert_false(is_cached(BLOB) || is_cached(PARTIAL));
    assert_non_null(strstr(heard, "gives no checksum"));
}

static void damaged_leftovers_are_downloaded_again(void **state) {
    (void)state;
    scratch_file(cached(PARTIAL), "not the start of the weights");
    scratch_file(cached("blobs/" CONFIG_SHA1), "CONFIG.JSON");
    assert_gets_model();
    assert_int_equal(mock.store_requests, 2);
    assert_cached(SNAPSHOT "/config.json", "config.json");
}

static void any_allocation_or_write_may_fail(void **state) {
    (void)state;
    long call = 0;
    for (bool has_struck = true; has_struck;) {
        reset_hub_environment();
        setenv("HF_ENDPOINT", hub.url, 1);
        fault_set(++call);
        const cb_status status = get_model();
        has_struck = fault_has_struck();
        fault_set(0);
        assert_true(status == CB_OK || (status == CB_FAILED && has_struck));
        assert_gets_model();
    }
    assert_true(call > 50);
}

int main(void) {
    for (size_t i = 0; i < WEIGHTS_SIZE; i++)
        weights[i] = (char)('a' + i * i / 7 % 23);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_download_has_the_standard_layout, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_what_is_needed_and_missing_is_fetched, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(revisions_are_resolved, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_token_goes_only_to_the_hub, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_proxy_is_used, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bare_not_found_leaves_no_mark, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_second_download_waits_for_the_first, set_up, tear_down),
        cmocka_unit_test_setup_teardown(refusals_are_explained, set_up, tear_down),
        cmocka_unit_test_setup_teardown(weights_may_be_pytorchs, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_index_brings_its_shards, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unreachable_hub_is_not_retried, set_up, tear_down),
        cmocka_unit_test_setup_teardown(passing_faults_are_retried, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cut_download_is_resumed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_server_may_ignore_range, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stalled_download_is_resumed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_broken_download_never_looks_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cancelled_download_is_continued, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_unwritable_cache_names_the_variable, set_up, tear_down),
        cmocka_unit_test_setup_teardown(bad_headers_write_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(any_allocation_or_write_may_fail, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wrong_body_is_discarded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_token_is_chosen_as_by_huggingface_hub, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_model_is_judged_before_its_weights_come, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(further_files_come_from_the_cached_commit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_forbidden_file_is_not_taken_for_absent, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_rate_limit_is_waited_for, set_up, tear_down),
        cmocka_unit_test_setup_teardown(altered_bytes_never_get_their_name, set_up, tear_down),
        cmocka_unit_test_setup_teardown(damaged_leftovers_are_downloaded_again, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
