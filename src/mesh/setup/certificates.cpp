#include "mesh/setup/certificates.h"

#include <arpa/inet.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "access/secret.h"
#include "base/bytes.h"

namespace weir::mesh {
namespace {

using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Extensions = std::vector<std::pair<int, std::string>>;

Buffer reading(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

template <typename Write>
std::string written(Write write) {
  const Buffer buffer(BIO_new(BIO_s_mem()), BIO_free);
  write(buffer.get());
  char* data = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

// Without an issuer it signs itself.
Result<Identity> issue(const std::string& name, const Extensions& extensions, X509* issuer,
                       EVP_PKEY* issuer_key) {
  constexpr long kDaySeconds = 86'400;
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate owned(X509_new(), X509_free);
  if (!key || !owned) return fail("cannot make a key for '{}'", name);
  X509* made = owned.get();
  if (issuer == nullptr) std::tie(issuer, issuer_key) = std::pair(made, key.get());
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made),
                          ByteReader(access::random_bytes(8)).fixed<std::uint64_t>());
  X509_gmtime_adj(X509_getm_notBefore(made), -kDaySeconds);  // Other machines' clocks may be behind.
  X509_gmtime_adj(X509_getm_notAfter(made), 3653 * kDaySeconds);
  X509_set_pubkey(made, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    if (!extension || X509_add_ext(made, extension.get(), -1) != 1)
      return fail("a certificate cannot say '{}'", value);
  }
  if (X509_sign(made, issuer_key, EVP_sha256()) == 0) return fail("cannot sign a certificate for '{}'", name);
  return Identity{written([&](BIO* out) { PEM_write_bio_X509(out, made); }), written([&](BIO* out) {
                    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                  })};
}

}  // namespace

Result<Identity> make_authority() {
  return issue("Weir cluster " + access::random_hex(4),
               {{NID_basic_constraints, "critical,CA:TRUE"},
                {NID_key_usage, "critical,keyCertSign"},
                {NID_subject_key_identifier, "hash"}},
               nullptr, nullptr);
}

Result<Identity> make_node_identity(const Identity& authority, const std::string& node,
                                    const std::vector<std::string>& hosts) {
  const Certificate issuer(PEM_read_bio_X509(reading(authority.certificate).get(), nullptr, nullptr, nullptr),
                           X509_free);
  const Key key(PEM_read_bio_PrivateKey(reading(authority.key).get(), nullptr, nullptr, nullptr),
                EVP_PKEY_free);
  if (!issuer || !key || X509_check_private_key(issuer.get(), key.get()) != 1)
    return fail("the authority's certificate and key cannot be read, or do not belong together");
  std::string names;
  for (const std::string& host : hosts) {
    // libnats looks for an address among the DNS names.
    names += (names.empty() ? "DNS:" : ",DNS:") + host;
    in6_addr parsed{};
    if (inet_pton(AF_INET, host.c_str(), &parsed) == 1 || inet_pton(AF_INET6, host.c_str(), &parsed) == 1)
      names += ",IP:" + host;
  }
  return issue(node,
               {{NID_basic_constraints, "critical,CA:FALSE"},
                {NID_key_usage, "critical,digitalSignature"},
                {NID_ext_key_usage, "serverAuth,clientAuth"},
                {NID_authority_key_identifier, "keyid"},
                {NID_subject_alt_name, names}},
               issuer.get(), key.get());
}

}  // namespace weir::mesh
