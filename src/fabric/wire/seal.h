#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/result.h"

struct evp_cipher_ctx_st;

namespace weir::fabric {

// One run of a node or a controller. It is random, and never used again.
using StreamId = std::uint64_t;
StreamId new_stream_id();

// The secret that the cluster's nodes share with the controller.
Result<std::string> load_key(const std::string& path);

// The first 64 bits of HMAC-SHA-256.
std::uint64_t keyed_number(std::string_view key, std::string_view bytes);

struct Opened {
  StreamId stream = 0;
  std::uint64_t sequence = 0;  // Rises by one with each datagram of the stream.
  std::string_view body;       // Valid until the next is opened.
};

// Encrypts and authenticates datagrams with AES-256-GCM. Each stream has a key of its own, derived from the
// shared one, and the sequence number is the nonce.
class Seal {
 public:
  static constexpr std::size_t kOverhead = 33;

  Seal(std::string key, StreamId own);

  StreamId stream() const { return stream_; }
  std::string close(std::string_view body);
  // Nothing if it has another version or key, or was changed. A replay is for the caller to notice.
  std::optional<Opened> open(std::string_view datagram);

 private:
  using StreamKey = std::array<unsigned char, 32>;

  std::string key_;
  StreamId stream_;
  StreamKey own_key_;
  std::uint64_t sequence_ = 0;
  std::unordered_map<StreamId, StreamKey> known_keys_;
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> cipher_;
  std::string opened_;
};

}  // namespace weir::fabric
