#include "core/io/hub/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

bool cb_etag_is_digest(const char *etag) {
    const size_t digits = strspn(etag, "0123456789abcdef");
    return !etag[digits] && (digits == SHA1_DIGITS || digits == SHA256_DIGITS);
}

// Git hashes a blob's size before its content.
static bool digest_file(EVP_MD_CTX *digest, bool is_git, int file, char *digits) {
    unsigned char chunk[1 << 16];
    struct stat info;
    if (fstat(file, &info) != 0 || !EVP_DigestInit(digest, is_git ? EVP_sha1() : EVP_sha256()))
        return false;
    ssize_t size =
        is_git ? 1 + snprintf((char *)chunk, sizeof chunk, "blob %lld", (long long)info.st_size)
               : 0;
    do
        if (!EVP_DigestUpdate(digest, chunk, (size_t)size))
            return false;
    while ((size = read(file, chunk, sizeof chunk)) > 0);
    unsigned digest_size;
    if (size < 0 || !EVP_DigestFinal(digest, chunk, &digest_size))
        return false;
    for (unsigned i = 0; i < digest_size; i++)
        cb_string_append(digits, SHA256_DIGITS + 1, "%02x", chunk[i]);
    return true;
}

cb_status cb_etag_compare(const char *etag, const char *path, bool *matches, cb_error *err) {
    char digits[SHA256_DIGITS + 1] = "";
    EVP_MD_CTX *digest = EVP_MD_CTX_new();
    errno = 0;
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_done =
        digest && file >= 0 && digest_file(digest, strlen(etag) == SHA1_DIGITS, file, digits);
    const int cause = errno;
    EVP_MD_CTX_free(digest);
    if (file >= 0)
        close(file);
    *matches = strcmp(digits, etag) == 0;
    if (!is_done)
        return CB_FAIL(err, CB_FAILED, "%s: cannot take its checksum: %s. Check the disk.", path,
                       cause ? strerror(cause) : "libcrypto failed");
    return CB_OK;
}
