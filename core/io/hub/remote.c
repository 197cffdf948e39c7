#include "core/io/hub/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/arithmetic.h"
#include "core/base/figure.h"
#include "core/io/file.h"
#include "core/io/hub/digest.h"
#include "core/io/hub/hub.h"
#include "core/io/hub/settings.h"

enum {
    MOST_REDIRECTS = 10,
    MOST_RETRIES = 5, // in a row without progress
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_S = 600, // the hub counts requests over five minutes
};

static const double CANCEL_SECONDS = 0.1; // between looks for a cancellation, in a pause

cb_status cb_hub_remote_open(cb_hub_remote *remote, const cb_hub_name *name, cb_error *err) {
    *remote = (cb_hub_remote){.name = name};
    cb_buffer token = {0};
    CB_TRY(cb_hub_token(&token, err));
    const cb_status status = cb_http_open(cb_hub_endpoint(), token.bytes, &remote->http, err);
    cb_buffer_free(&token);
    if (status == CB_BAD_INPUT)
        cb_error_set(err, "HF_ENDPOINT: %s. Correct it, or unset it.", err->message);
    return status;
}

void cb_hub_remote_close(cb_hub_remote *remote) {
    cb_http_close(remote->http);
    remote->http = NULL;
}

// ---- Requests

static bool parse_count(const char *text, uint64_t *count) {
    const size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits])
        return false;
    *count = strtoull(text, NULL, 10);
    return true;
}

static void file_url(const cb_hub_remote *remote, const char *file, char *url) {
    const char *endpoint = cb_hub_endpoint();
    int size = (int)strlen(endpoint);
    while (endpoint[size - 1] == '/')
        size--;
    snprintf(url, CB_URL_SIZE, "%.*s/%s/resolve/", size, endpoint, remote->name->repository);
    for (const char *at = remote->commit[0] ? remote->commit : remote->name->revision; *at; at++)
        cb_string_append(url, CB_URL_SIZE, *at == '/' ? "%%2F" : "%c", *at);
    cb_string_append(url, CB_URL_SIZE, "/%s", file);
}

// A redirect to a large file's store describes the file; the store's own ETag is another.
static bool is_description(const cb_http *http) {
    return *cb_http_header(http, "X-Linked-Etag") && *cb_http_header(http, "X-Linked-Size");
}

// One try at a file, through redirects. `commit` gets the first one named on the way, cut to one
// byte more than a commit has.
static cb_http_outcome follow(cb_hub_remote *remote, const char *file, cb_http_request request,
                              char *commit, cb_error *cause) {
    char url[CB_URL_SIZE];
    file_url(remote, file, url);
    request.url = url;
    for (int redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
        const cb_http_outcome outcome = cb_http_send(remote->http, &request, cause);
        if (outcome != CB_HTTP_ANSWERED)
            return outcome;
        if (commit && !commit[0])
            snprintf(commit, CB_COMMIT_SIZE + 1, "%s",
                     cb_http_header(remote->http, "X-Repo-Commit"));
        const int status = cb_http_status(remote->http);
        if (status == 408 || status == 429 || status >= 500)
            return CB_FAIL(cause, CB_HTTP_BROKEN, "HTTP status %d", status);
        const char *next = cb_http_redirect(remote->http);
        if (!next || (!request.receive && is_description(remote->http)))
            return CB_HTTP_ANSWERED;
        if (snprintf(url, sizeof url, "%s", next) >= CB_URL_SIZE)
            break;
    }
    return CB_FAIL(cause, CB_HTTP_UNREACHABLE, "its redirects lead nowhere");
}

// The seconds that a server asks us to wait. RateLimit has the requests that remain and the seconds
// until there are more, rounded down: "api";r=0;t=55.
static bool read_pause(const cb_http *http, uint64_t *seconds) {
    const char *limit = cb_http_header(http, "RateLimit"), *spent = strstr(limit, "r=0");
    const char *reset = spent && cb_http_status(http) == 429 ? strstr(spent, "t=") : NULL;
    if (!reset)
        return parse_count(cb_http_header(http, "Retry-After"), seconds);
    *seconds = CB_MIN(strtoull(reset + 2, NULL, 10), UINT32_MAX) + 1;
    return true;
}

static cb_status pause_for(double seconds) {
    for (int i = 0; i * CANCEL_SECONDS < seconds; i++) {
        CB_TRY(cb_check_cancelled());
        usleep((useconds_t)(1e6 * CB_MIN(seconds - i * CANCEL_SECONDS, CANCEL_SECONDS)));
    }
    return CB_OK;
}

// After a failed try, whose cause is in `err`: pauses before the next one, or gives up.
static cb_status recover(cb_hub_remote *remote, const char *file, cb_http_outcome outcome,
                         int *retries, cb_error *err) {
    const char *given = remote->name->given, *home = cb_http_home(remote->http);
    const bool is_limited = outcome == CB_HTTP_BROKEN && cb_http_status(remote->http) == 429;
    uint64_t asked = 0;
    const double pause = read_pause(remote->http, &asked)
                             ? (double)asked
                             : (double)(FIRST_PAUSE_MS << *retries) / 1000;
    if (outcome == CB_HTTP_BROKEN && (*retries)++ < MOST_RETRIES && asked <= LONGEST_PAUSE_S) {
        cb_log(CB_NOTE, "%s: %s%s. Trying again in %g s.", file,
               is_limited ? "too many requests, " : "", err->message, pause);
        return pause_for(pause);
    }
    if (is_limited)
        return CB_FAIL(err, CB_FAILED,
                       "%s: %s limits the rate of requests, and refuses more (HTTP status 429). "
                       "Run the command again in %s, or set HF_TOKEN for a higher limit.",
                       given, home, asked ? cb_format_duration(pause).text : "a few minutes");
    remote->is_unreachable = true;
    return CB_FAIL(err, CB_FAILED,
                   "%s: cannot get %s from %s: %s. Check the network and the proxy variables, and "
                   "run the command again. " CB_OFFLINE_ADVICE,
                   given, file, home, err->message);
}

// "HTTP status 403: what the server says of it"
static cb_error status_text(const cb_http *http) {
    const char *message = cb_http_header(http, "X-Error-Message");
    cb_error text;
    cb_error_set(&text, "HTTP status %d%s%.400s", cb_http_status(http), *message ? ": " : "",
                 message);
    return text;
}

static cb_status forbidden(const cb_hub_remote *remote, const char *file, cb_error *err) {
    return CB_FAIL(err, CB_BAD_INPUT,
                   "%s: %s refuses to give %s (%s). Check the name, and that HF_TOKEN or your "
                   "stored token may read this model.",
                   remote->name->given, cb_http_home(remote->http), file,
                   status_text(remote->http).message);
}

static cb_status bad_answer(const cb_hub_remote *remote, const char *file, const char *fault,
                            cb_error *err) {
    return CB_FAIL(err, CB_FAILED,
                   "%s: the answer of %s for %s has %s (%s). Check that HF_ENDPOINT "
                   "names a model hub, and that no proxy or login page is in the way.",
                   remote->name->given, cb_http_home(remote->http), file, fault,
                   status_text(remote->http).message);
}

// ---- Metadata

static cb_status pin(cb_hub_remote *remote, const char *file, const char *commit, cb_error *err) {
    const char *wanted = remote->commit[0] ? remote->commit : remote->name->revision;
    if (cb_is_commit(wanted) && commit[0] && strcmp(commit, wanted) != 0)
        return bad_answer(remote, file, "another commit than the one asked for", err);
    if (!cb_is_commit(wanted) && !cb_is_commit(commit))
        return bad_answer(remote, file, "no valid X-Repo-Commit", err);
    memmove(remote->commit, commit[0] ? commit : wanted, CB_COMMIT_SIZE);
    return CB_OK;
}

static cb_status read_description(const cb_hub_remote *remote, cb_remote_file *file,
                                  cb_error *err) {
    const char *etag = cb_http_header(remote->http, "X-Linked-Etag");
    const char *size = cb_http_header(remote->http, "X-Linked-Size");
    if (!cb_etag_parse(*etag ? etag : cb_http_header(remote->http, "ETag"), file->etag))
        return bad_answer(remote, file->name, "no valid ETag", err);
    if (!parse_count(*size ? size : cb_http_header(remote->http, "Content-Length"), &file->size))
        return bad_answer(remote, file->name, "no valid size", err);
    file->presence = CB_REMOTE_PRESENT;
    return CB_OK;
}

// Only "not found" can mean that the model lacks the file.
static cb_status read_refusal(const cb_hub_remote *remote, cb_remote_file *file, cb_error *err) {
    const char *given = remote->name->given, *code = cb_http_header(remote->http, "X-Error-Code");
    const int status = cb_http_status(remote->http);
    if (strcmp(code, "GatedRepo") == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: this model is gated. Accept its terms on its hub page, and set "
                       "HF_TOKEN to your access token.",
                       given);
    if (strcmp(code, "RevisionNotFound") == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: the model has no revision %s. Give one of its branches, tags or "
                       "commits.",
                       given, remote->name->revision);
    // The hub does not reveal whether a private model exists.
    if ((status == 401 && !remote->commit[0]) || strcmp(code, "RepoNotFound") == 0)
        return CB_FAIL(err, CB_BAD_INPUT,
                       "%s: no such folder, and %s shows no such model (%s). Check "
                       "the name. A private model needs HF_TOKEN, and a token must be valid.",
                       given, cb_http_home(remote->http), status_text(remote->http).message);
    if (status == 401 || status == 403)
        return forbidden(remote, file->name, err);
    if (status != 404)
        return bad_answer(remote, file->name, "no file", err);
    file->presence = strcmp(code, "EntryNotFound") == 0 ? CB_REMOTE_ABSENT : CB_REMOTE_UNAVAILABLE;
    return CB_OK;
}

cb_status cb_hub_remote_stat(cb_hub_remote *remote, const char *name, cb_remote_file *file,
                             cb_error *err) {
    const cb_http_request request = {.timeout = cb_hub_etag_timeout()};
    char commit[CB_COMMIT_SIZE + 1];
    *file = (cb_remote_file){.name = name};
    for (int retries = 0;;) {
        commit[0] = '\0';
        const cb_http_outcome outcome = follow(remote, name, request, commit, err);
        if (outcome == CB_HTTP_ANSWERED)
            break;
        CB_TRY(recover(remote, name, outcome, &retries, err));
    }
    if (cb_http_status(remote->http) != 200 && !cb_http_redirect(remote->http))
        return read_refusal(remote, file, err);
    CB_TRY(pin(remote, name, commit, err));
    return read_description(remote, file, err);
}

// ---- Downloading

// Each byte goes to its own offset and nothing is truncated, so even two processes that share a
// partial file without a lock leave the right bytes in it.
typedef struct {
    cb_hub_remote *remote;
    const cb_remote_file *file;
    char partial[CB_PATH_SIZE];
    int descriptor;
    uint64_t done;     // bytes of the partial file
    uint64_t position; // of the next byte of this response
    bool has_begun;    // this response's body
    int disk_error;    // an errno
} download;

static void log_progress(const download *job) {
    const char *name = job->file->name;
    const uint64_t size = job->file->size;
    if (job->done == size) {
        cb_log_progress_end();
        if (size > 0)
            cb_log_fact("downloaded", "%s, %s", name, cb_format_bytes(size).text);
    } else if (size == 0) {
        cb_log_progress(name, 0, "%s", cb_format_bytes(job->done).text);
    } else {
        cb_log_progress(name, (double)job->done / (double)size, "%s of %s",
                        cb_format_bytes(job->done).text, cb_format_bytes(size).text);
    }
}

// Checks that the body is of this file, and finds where it starts: a server may ignore Range.
static bool begin_body(download *job) {
    const cb_http *http = job->remote->http;
    uint64_t size = job->file->size;
    job->has_begun = true;
    if (cb_http_status(http) == 206) {
        const char *range = cb_http_header(http, "Content-Range"), *slash = strchr(range, '/');
        char start[32];
        snprintf(start, sizeof start, "bytes %" PRIu64 "-", job->done);
        job->position = job->done;
        return strncmp(range, start, strlen(start)) == 0 && slash &&
               parse_count(slash + 1, &size) && size == job->file->size;
    }
    job->position = 0;
    return !parse_count(cb_http_header(http, "Content-Length"), &size) || size == job->file->size;
}

static bool receive(void *context, cb_text chunk) {
    download *job = context;
    if ((!job->has_begun && !begin_body(job)) || chunk.size > job->file->size - job->position)
        return false;
    while (chunk.size > 0) {
        const ssize_t size = pwrite(job->descriptor, chunk.bytes, chunk.size, (off_t)job->position);
        if (size < 0) {
            job->disk_error = errno;
            return false;
        }
        chunk.bytes += size;
        chunk.size -= (size_t)size;
        job->position += (uint64_t)size;
    }
    job->done = CB_MAX(job->done, job->position);
    if (job->done < job->file->size)
        log_progress(job);
    return cb_check_cancelled() == CB_OK;
}

static cb_status cannot_store(const download *job, int cause, cb_error *err) {
    return CB_FAIL(err, CB_FAILED,
                   "%s: cannot write it: %s. Set HF_HOME to a folder that you can write to, with "
                   "%" PRIu64 " MB free.",
                   job->partial, strerror(cause), CB_CEIL_DIV(job->file->size, 1000000));
}

static cb_status fill(download *job, cb_error *err) {
    const char *name = job->file->name;
    for (int retries = 0; job->done < job->file->size;) {
        const cb_http_request request = {.timeout = cb_hub_download_timeout(),
                                         .first_byte = job->done,
                                         .receive = receive,
                                         .context = job};
        job->has_begun = false;
        const cb_http_outcome outcome = follow(job->remote, name, request, NULL, err);
        const bool has_progressed = job->done > request.first_byte;
        CB_TRY(cb_check_cancelled()); // the partial file stays, to be continued
        if (job->disk_error)
            return cannot_store(job, job->disk_error, err);
        if (outcome == CB_HTTP_BROKEN || outcome == CB_HTTP_UNREACHABLE) {
            retries = has_progressed ? 0 : retries;
            CB_TRY(recover(job->remote, name, outcome, &retries, err));
            continue;
        }
        const int status = cb_http_status(job->remote->http);
        if (status == 401 || status == 403)
            return forbidden(job->remote, name, err);
        if (status / 100 != 2)
            return bad_answer(job->remote, name, "no file", err);
        const bool is_right = status == 206 ? has_progressed : job->position == job->file->size;
        if (outcome == CB_HTTP_STOPPED || !is_right) {
            unlink(job->partial); // what came may be another file's bytes
            return bad_answer(job->remote, name, "the wrong size", err);
        }
    }
    return fsync(job->descriptor) == 0 ? CB_OK : cannot_store(job, errno, err);
}

// -1 for a file that is not there.
static int64_t size_on_disk(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : -1;
}

static cb_status verify(const cb_remote_file *file, const char *path, bool *is_valid,
                        cb_error *err) {
    *is_valid = size_on_disk(path) == (int64_t)file->size;
    return *is_valid && cb_etag_is_digest(file->etag)
               ? cb_etag_compare(file->etag, path, is_valid, err)
               : CB_OK;
}

// Completes the partial file, and removes it unless it is then valid.
static cb_status complete(download *job, bool *is_valid, cb_error *err) {
    job->descriptor = open(job->partial, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (job->descriptor < 0)
        return cannot_store(job, errno, err);
    job->done = (uint64_t)lseek(job->descriptor, 0, SEEK_END);
    const cb_status status = fill(job, err);
    close(job->descriptor);
    CB_TRY(status);
    CB_TRY(verify(job->file, job->partial, is_valid, err));
    if (!*is_valid)
        unlink(job->partial);
    return CB_OK;
}

cb_status cb_hub_remote_download(cb_hub_remote *remote, const cb_remote_file *file,
                                 const char *path, cb_error *err) {
    bool is_valid;
    CB_TRY(verify(file, path, &is_valid, err));
    if (is_valid)
        return CB_OK;
    if (!cb_etag_is_digest(file->etag))
        cb_log(CB_WARNING, "%s: %s gives no checksum, so only its size is verified.", file->name,
               cb_http_home(remote->http));
    download job = {.remote = remote, .file = file};
    CB_TRY(cb_path_format(job.partial, err, "%s.corebert.incomplete", path));
    const bool resumes = size_on_disk(job.partial) > 0;
    CB_TRY(complete(&job, &is_valid, err));
    if (!is_valid && resumes) {
        cb_log(CB_NOTE, "%s: the partial download was damaged, so it starts again.", file->name);
        CB_TRY(complete(&job, &is_valid, err));
    }
    const int cause = !is_valid || rename(job.partial, path) == 0 ? 0 : errno;
    if (!is_valid || cause != 0) // without a lock, another process may have renamed it already
        CB_TRY(verify(file, path, &is_valid, err));
    if (!is_valid && cause != 0)
        return cannot_store(&job, cause, err);
    if (!is_valid)
        return CB_FAIL(err, CB_FAILED,
                       "%s: %s from %s does not have the checksum that the hub states, and is "
                       "discarded. Run the command again; if this recurs, check HF_ENDPOINT and "
                       "any proxy.",
                       remote->name->given, file->name, cb_http_home(remote->http));
    log_progress(&job);
    return CB_OK;
}
