// corebert --version
#include "config.h"

#include <hwloc.h>
#include <jansson.h>
#include <stdio.h>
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
#include "cpu/kernels/blis.h"
#include "cpu/kernels/isa.h"
#include "lib/command.h"

// As they were compiled in, for those that cannot be asked.
static void print_libraries(void) {
    const unsigned xxhash = XXH_versionNumber();
    printf("BLIS %s\nhwloc " HWLOC_VERSION "\nJansson " JANSSON_VERSION
           "\nLibYAML %s\nSentencePiece " CB_SENTENCEPIECE_VERSION "\n",
           cb_blis_version(), yaml_get_version_string());
    printf("utf8proc %s\nxxHash %u.%u.%u\nzlib %s\n", utf8proc_version(), xxhash / 10000,
           xxhash / 100 % 100, xxhash % 100, zlibVersion());
#ifdef HAVE_CURL
    printf("libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version);
#else
    puts("libcurl none, so no downloads");
#endif
#ifdef HAVE_HDF5
    char path[CB_PATH_SIZE];
    printf("HDF5 %d.%d.%d%s\n", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE,
           cb_module_find(path, CB_HDF5_PROGRAM) ? "" : ", but " CB_HDF5_PROGRAM " is missing");
#else
    puts("HDF5 none");
#endif
}

void cb_print_version(void) {
    char path[CB_PATH_SIZE];
    puts(PACKAGE_STRING);
    print_libraries();
    printf("CUDA module %s\n", cb_module_find(path, "corebert-cuda.so") ? path : "none");
    printf("MPI module %s\n", cb_module_find(path, "corebert-mpi.so") ? path : "none");
    printf("kernels " CB_KERNELS "; this processor takes %s\n",
           CB_ISA_NAMES[cb_isa_choose(CB_ISA_BEST)]);
}
