#include "formats/coreai/digest.h"

#include <openssl/evp.h>

#include "base/error.h"

namespace pippin::coreai {
namespace {

void check(int status) { refuse_unless(status == 1, "OpenSSL cannot compute a SHA-256 hash"); }

}  // namespace

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0);
}

void Digest::add(Bytes bytes) {
  check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Digest::finish() {
  std::string hash(32, '\0');
  check(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(hash.data()), nullptr));
  return hash;
}

}  // namespace pippin::coreai
