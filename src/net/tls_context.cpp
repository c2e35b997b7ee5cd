#include "net/tls_context.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "base/check.h"

namespace weir::net {
namespace {

Failure fail_to_load(std::string_view what, const std::string& path) {
  const unsigned long code = ERR_peek_error();
  const char* reason = ERR_reason_error_string(code);
  ERR_clear_error();
  return fail("cannot load the {} '{}': {}", what, path,
              ERR_SYSTEM_ERROR(code) ? std::generic_category().message(ERR_GET_REASON(code))
                                     : std::string(reason ? reason : "not PEM"));
}

}  // namespace

Result<TlsContext> load_tls_context(const TlsFiles& files) {
  const TlsContext owner(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  WEIR_CHECK(context);
  ERR_clear_error();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // An encrypted key must fail, where OpenSSL would ask for its pass phrase on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });

  if (!files.cert.empty()) {
    if (SSL_CTX_use_certificate_chain_file(context, files.cert.c_str()) != 1) {
      return fail_to_load("certificate", files.cert);
    }
    if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
      return fail_to_load("key", files.key);
    }
  }
  if (!files.ca.empty()) {
    if (SSL_CTX_load_verify_file(context, files.ca.c_str()) != 1) return fail_to_load("CA file", files.ca);
    // Otherwise OpenSSL trusts an intermediate CA only together with its root, and all that the root signed.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    // Without this, OpenSSL fails the handshake of a verified client that tries to resume its session.
    static constexpr unsigned char kSessionContext[] = "weir";
    SSL_CTX_set_session_id_context(context, kSessionContext, sizeof kSessionContext);
  }
  return owner;
}

}  // namespace weir::net
