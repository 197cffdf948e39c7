// Keeps a test from the user's own cache, token and proxy.
#ifndef CB_TESTS_HUB_ENVIRONMENT_H
#define CB_TESTS_HUB_ENVIRONMENT_H

#include <stdio.h>
#include <stdlib.h>

#include "core/base/arithmetic.h"
#include "core/base/log.h"
#include "core/base/text.h"
#include "tests/support/unit.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567"

static char hub_home[32];

// Sets HF_HOME to a new folder, `hub_home`, under the scratch folder.
static void reset_hub_environment(void) {
    static const char *const variables[] = {"HOME",
                                            "XDG_CACHE_HOME",
                                            "HF_HUB_CACHE",
                                            "HUGGINGFACE_HUB_CACHE",
                                            "HF_ENDPOINT",
                                            "HF_TOKEN",
                                            "HF_TOKEN_PATH",
                                            "HUGGING_FACE_HUB_TOKEN",
                                            "HF_HUB_DISABLE_IMPLICIT_TOKEN",
                                            "HF_HUB_OFFLINE",
                                            "TRANSFORMERS_OFFLINE",
                                            "HF_HUB_ETAG_TIMEOUT",
                                            "HF_HUB_DOWNLOAD_TIMEOUT",
                                            "http_proxy",
                                            "https_proxy",
                                            "HTTPS_PROXY",
                                            "all_proxy",
                                            "ALL_PROXY",
                                            "no_proxy",
                                            "NO_PROXY"};
    static int homes;
    for (size_t i = 0; i < CB_COUNT(variables); i++)
        unsetenv(variables[i]);
    snprintf(hub_home, sizeof hub_home, "home%d", homes++);
    setenv("HF_HOME", scratch_path(hub_home), 1);
    heard[0] = '\0';
}

// The scratch name of an entry in the cache's folder for owner/model; valid until the next call.
static const char *cached(const char *entry) {
    static char name[256];
    snprintf(name, sizeof name, "%s/hub/models--owner--model/%s", hub_home, entry);
    return name;
}

#endif
