#include "access/secret.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "base/check.h"

namespace weir::access {

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  WEIR_CHECK(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1);
  return bytes;
}

std::string random_hex(std::size_t bytes) {
  std::string hex;
  for (const unsigned char byte : random_bytes(bytes)) hex += fmt::format("{:02x}", byte);
  return hex;
}

bool secrets_equal(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace weir::access
