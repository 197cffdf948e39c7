// The version, and what this build has in it.
#include "config.h"

#include <hwloc.h>
#include <jansson.h>
#include <utf8proc.h>
#include <xxhash.h>
#include <yaml.h>
#include <zlib.h>
#ifdef HAVE_CURL
#include <curl/curl.h>
#endif
#ifdef HAVE_HDF5
#include <H5public.h>
#endif

#include "core/data/pretrain/shards/hdf5/protocol.h"
#include "core/io/file.h"
#include "core/io/json.h"
#include "cpu/kernels/blis.h"
#include "cpu/kernels/isa.h"
#include "lib/context.h"

const char *corebert_version(void) {
    return PACKAGE_VERSION;
}

// Their versions: as compiled in, for those that cannot be asked; null for one that was left out.
static json_t *describe_libraries(void) {
    const unsigned xxhash = XXH_versionNumber();
    json_t *curl = NULL, *hdf5 = NULL;
#ifdef HAVE_CURL
    curl = json_string(curl_version_info(CURLVERSION_NOW)->version);
#endif
#ifdef HAVE_HDF5
    hdf5 = json_sprintf("%d.%d.%d", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
#endif
    // clang-format off
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:o, s:s, s:o?, s:o?}",
        "BLIS", cb_blis_version(),
        "hwloc", HWLOC_VERSION,
        "Jansson", JANSSON_VERSION,
        "LibYAML", yaml_get_version_string(),
        "SentencePiece", CB_SENTENCEPIECE_VERSION,
        "utf8proc", utf8proc_version(),
        "xxHash", json_sprintf("%u.%u.%u", xxhash / 10000, xxhash / 100 % 100, xxhash % 100),
        "zlib", zlibVersion(),
        "libcurl", curl,
        "HDF5", hdf5);
    // clang-format on
}

static json_t *module_path(const char *name) {
    char path[CB_PATH_SIZE];
    return cb_module_find(path, name) ? cb_json_string(path) : json_null();
}

static cb_status describe_build(void *unused, cb_error *err) {
    (void)unused;
    // clang-format off
    return cb_set_result(json_pack("{s:s, s:o, s:{s:o, s:o, s:o}, s:s, s:s}",
        "version", corebert_version(),
        "libraries", describe_libraries(),
        "modules",
            "CUDA", module_path("corebert-cuda.so"),
            "MPI", module_path("corebert-mpi.so"),
            "HDF5", module_path(CB_HDF5_PROGRAM),
        "kernels", CB_KERNELS,
        "best_kernels", CB_ISA_NAMES[cb_isa_choose(CB_ISA_BEST)]), err);
    // clang-format on
}

corebert_status corebert_build_info(corebert_context *context) {
    return cb_context_call(context, describe_build, NULL);
}
