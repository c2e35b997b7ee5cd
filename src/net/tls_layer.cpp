#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "base/check.h"
#include "mqtt/wire.h"
#include "net/layer.h"

namespace weir::net {
namespace {

// What OpenSSL reads and writes during one call. Its own memory BIOs would each keep a buffer.
struct Wire {
  std::string_view in;
  std::string* out = nullptr;
};

const BIO_METHOD* wire_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "weir");
    BIO_meth_set_read(made, [](BIO* bio, char* data, int size) {
      std::string_view& in = static_cast<Wire*>(BIO_get_data(bio))->in;
      BIO_clear_retry_flags(bio);
      if (in.empty()) {
        BIO_set_retry_read(bio);
        return -1;
      }
      const std::size_t copied = in.copy(data, size);
      in.remove_prefix(copied);
      return static_cast<int>(copied);
    });
    BIO_meth_set_write(made, [](BIO* bio, const char* data, int size) {
      static_cast<Wire*>(BIO_get_data(bio))->out->append(data, size);
      return size;
    });
    BIO_meth_set_ctrl(made,
                      [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

class TlsLayer final : public Layer {
 public:
  explicit TlsLayer(const TlsContext& context) : ssl_(SSL_new(context.get()), SSL_free) {
    BIO* bio = BIO_new(wire_method());
    WEIR_CHECK(ssl_ && bio != nullptr);
    BIO_set_data(bio, &wire_);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_accept_state(ssl_.get());
  }

  Result<> receive(std::string_view bytes, std::string& up, std::string& down) override {
    wire_ = {bytes, &down};
    ERR_clear_error();
    std::array<char, 16384> record;
    int size = 0;
    while ((size = SSL_read(ssl_.get(), record.data(), record.size())) > 0) up.append(record.data(), size);
    const int error = SSL_get_error(ssl_.get(), size);
    if (error == SSL_ERROR_WANT_READ) return {};
    if (error == SSL_ERROR_ZERO_RETURN) return fail("it closed the connection");
    broken_ = true;
    const long verdict = SSL_get_verify_result(ssl_.get());
    const char* reason = verdict == X509_V_OK ? ERR_reason_error_string(ERR_peek_error())
                                              : X509_verify_cert_error_string(verdict);
    return fail("TLS failed: {}", reason == nullptr ? "unknown error" : reason);
  }

  void send(std::string_view bytes, std::string& down) override {
    wire_ = {{}, &down};
    std::size_t written = 0;
    if (!bytes.empty() && is_usable())
      broken_ = SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &written) != 1;
  }

  void finish(std::string& down) override {
    wire_ = {{}, &down};
    if (is_usable()) SSL_shutdown(ssl_.get());
  }

  std::optional<std::string> peer_name() const override {
    const X509* certificate = SSL_get0_peer_certificate(ssl_.get());
    if (certificate == nullptr) return std::nullopt;
    const X509_NAME* subject = X509_get_subject_name(certificate);
    const X509_NAME_ENTRY* entry =
        X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
    unsigned char* text = nullptr;
    const int size = entry == nullptr ? -1 : ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry));
    if (size < 0) return std::nullopt;
    std::string name(reinterpret_cast<const char*>(text), size);
    OPENSSL_free(text);
    return !name.empty() && mqtt::is_valid_string(name) ? std::optional(name) : std::nullopt;
  }

 private:
  bool is_usable() const { return !broken_ && SSL_in_before(ssl_.get()) == 0; }

  Wire wire_;
  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  bool broken_ = false;
};

}  // namespace

std::unique_ptr<Layer> make_tls_layer(const TlsContext& context) {
  return std::make_unique<TlsLayer>(context);
}

}  // namespace weir::net
