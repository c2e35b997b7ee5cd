#include "fabric/wire/seal.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "access/secret.h"
#include "base/bytes.h"
#include "base/check.h"
#include "base/file.h"
#include "base/text.h"

namespace weir::fabric {
namespace {

constexpr std::uint8_t kVersion = 1;
constexpr int kHeaderBytes = 17, kNonceBytes = 12, kTagBytes = 16;  // The nonce is the header's end.
static_assert(Seal::kOverhead == kHeaderBytes + kTagBytes);
constexpr std::size_t kMinKeyBytes = 32, kMaxKeyFileBytes = 4096, kMaxKnownKeys = 4096;

const unsigned char* raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}
unsigned char* writable(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::array<unsigned char, 32> hmac(std::string_view key, std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  WEIR_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), raw(bytes), bytes.size(),
                  digest.data(), nullptr));
  return digest;
}

std::array<unsigned char, 32> key_of(std::string_view shared, StreamId stream) {
  return hmac(shared, fmt::format("stream {}", stream));
}

// Runs the cipher over `in`, with the header as associated data.
void run(EVP_CIPHER_CTX* cipher, bool encrypt, const unsigned char* key, const unsigned char* header,
         std::string_view in, unsigned char* out) {
  int size = 0;
  WEIR_CHECK(EVP_CipherInit_ex(cipher, nullptr, nullptr, key, header + kHeaderBytes - kNonceBytes, encrypt) ==
             1);
  WEIR_CHECK(EVP_CipherUpdate(cipher, nullptr, &size, header, kHeaderBytes) == 1);
  WEIR_CHECK(in.empty() || EVP_CipherUpdate(cipher, out, &size, raw(in), static_cast<int>(in.size())) == 1);
}

bool finish(EVP_CIPHER_CTX* cipher) {
  unsigned char nothing = 0;
  int size = 0;
  return EVP_CipherFinal_ex(cipher, &nothing, &size) == 1;
}

}  // namespace

StreamId new_stream_id() { return ByteReader(access::random_bytes(sizeof(StreamId))).fixed<StreamId>(); }

Result<std::string> load_key(const std::string& path) {
  constexpr std::string_view kHint = "make one with: openssl rand -hex 32 > FILE",
                             kByteOrderMark = "\xEF\xBB\xBF";
  const Result<std::string> content = read_file(path, kMaxKeyFileBytes);
  if (!content)
    return Failure(Error{"the fabric's key: " + content.error().message, std::nullopt, std::string(kHint)});
  const std::string_view text = *content;
  const std::string_view key =
      trim(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (key.size() >= kMinKeyBytes) return std::string(key);
  return Failure(
      Error{fmt::format("the fabric's key in '{}' is shorter than {} characters", path, kMinKeyBytes),
            std::nullopt, std::string(kHint)});
}

std::uint64_t keyed_number(std::string_view key, std::string_view bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, hmac(key, bytes).data(), sizeof number);
  return number;
}

Seal::Seal(std::string key, StreamId own)
    : key_(std::move(key)),
      stream_(own),
      own_key_(key_of(key_, own)),
      cipher_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  WEIR_CHECK(cipher_ &&
             EVP_CipherInit_ex(cipher_.get(), EVP_aes_256_gcm(), nullptr, nullptr, nullptr, 1) == 1);
}

std::string Seal::close(std::string_view body) {
  std::string datagram;
  datagram.reserve(body.size() + kOverhead);
  ByteWriter header(datagram);
  header.fixed(kVersion);
  header.fixed(stream_);
  header.fixed(++sequence_);
  datagram.resize(body.size() + kOverhead);
  unsigned char* const sealed = writable(datagram) + kHeaderBytes;
  run(cipher_.get(), true, own_key_.data(), raw(datagram), body, sealed);
  WEIR_CHECK(finish(cipher_.get()));
  WEIR_CHECK(EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, sealed + body.size()) == 1);
  return datagram;
}

std::optional<Opened> Seal::open(std::string_view datagram) {
  ByteReader header(datagram);
  if (datagram.size() < kOverhead || header.fixed<std::uint8_t>() != kVersion) return std::nullopt;
  Opened opened{header.fixed<StreamId>(), header.fixed<std::uint64_t>()};
  const auto known = known_keys_.find(opened.stream);
  const StreamKey key = known == known_keys_.end() ? key_of(key_, opened.stream) : known->second;
  opened_.resize(datagram.size() - kOverhead);
  run(cipher_.get(), false, key.data(), raw(datagram), datagram.substr(kHeaderBytes, opened_.size()),
      writable(opened_));
  std::array<unsigned char, kTagBytes> tag{};
  std::memcpy(tag.data(), raw(datagram) + datagram.size() - kTagBytes, kTagBytes);
  WEIR_CHECK(EVP_CIPHER_CTX_ctrl(cipher_.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()) == 1);
  if (!finish(cipher_.get())) return std::nullopt;
  if (known == known_keys_.end()) {
    if (known_keys_.size() == kMaxKnownKeys) known_keys_.clear();
    known_keys_.emplace(opened.stream, key);
  }
  opened.body = opened_;
  return opened;
}

}  // namespace weir::fabric
