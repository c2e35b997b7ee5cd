#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace weir::operators {

// The start of a key in two words, so that most keys are hashed, compared and sorted without a loop:
// up to 15 bytes, zeros, and then the size, or 16 for any longer key.
class PackedKey {
 public:
  static constexpr std::size_t kMostBytes = 15;

  PackedKey() = default;
  explicit PackedKey(std::string_view key) {
    const char* at = key.data();
    const std::size_t size = std::min(key.size(), kMostBytes);
    if (size >= 8) {
      words_[0] = load<std::uint64_t>(at);
      words_[1] = load<std::uint64_t>(at + size - 8) >> 8 >> 8 * (kMostBytes - size);
    } else if (size >= 4) {
      words_[0] = load<std::uint32_t>(at) | load<std::uint32_t>(at + size - 4) << 8 * (size - 4);
    } else {
      for (std::size_t i = 0; i < size; ++i) words_[0] |= load<std::uint8_t>(at + i) << 8 * i;
    }
    words_[1] |= std::uint64_t{std::min(key.size(), kMostBytes + 1)} << 56;
  }

  // Only for a key of up to kMostBytes.
  std::string_view text() const { return {reinterpret_cast<const char*>(words_), words_[1] >> 56}; }
  // In the order of the keys' bytes. Equal for long keys that start alike.
  __uint128_t rank() const {
    return __uint128_t{__builtin_bswap64(words_[0])} << 64 | __builtin_bswap64(words_[1]);
  }

  bool operator==(const PackedKey& other) const {
    return ((words_[0] ^ other.words_[0]) | (words_[1] ^ other.words_[1])) == 0;
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const PackedKey& key) {
    return Hash::combine(std::move(hash), key.words_[0], key.words_[1]);
  }

 private:
  template <typename Word>
  static std::uint64_t load(const char* at) {
    Word word = 0;
    std::memcpy(&word, at, sizeof word);
    return word;
  }

  std::uint64_t words_[2] = {};
};

}  // namespace weir::operators
