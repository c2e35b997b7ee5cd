#pragma once

#include <memory>
#include <string>

#include "base/result.h"

struct ssl_ctx_st;

namespace weir::net {

// Paths of PEM files; each may be empty.
struct TlsFiles {
  std::string cert;  // This end's certificate chain.
  std::string key;
  std::string ca;  // Who must have signed the other end's certificate.

  bool operator==(const TlsFiles&) const = default;
};

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// An OpenSSL context for TLS 1.2 and later. With `ca`, it requires a certificate from the other end.
Result<TlsContext> load_tls_context(const TlsFiles& files);

}  // namespace weir::net
