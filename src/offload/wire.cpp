#include "offload/wire.h"

#include <endian.h>

#include <cstring>

namespace weir::offload {
namespace {

template <typename T>
T load(std::string_view bytes, std::size_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

}  // namespace

void append_word(std::int64_t word, std::string& out) {
  const std::uint64_t bits = htobe64(static_cast<std::uint64_t>(word));
  out.append(reinterpret_cast<const char*>(&bits), sizeof bits);
}

std::int64_t word_at(std::string_view body, std::size_t index) {
  return static_cast<std::int64_t>(be64toh(load<std::uint64_t>(body, 8 * index)));
}

void append_message(const Message& message, std::string& out) {
  out.append(message.body);
  const std::uint32_t action = htobe32(message.action);
  out.append(reinterpret_cast<const char*>(&action), sizeof action);
  for (const std::int64_t word : {message.key, static_cast<std::int64_t>(message.position), message.arrival})
    append_word(word, out);
  for (const std::uint8_t byte :
       {message.instance, static_cast<std::uint8_t>(message.kind), kWireMagic, kWireVersion})
    out.push_back(static_cast<char>(byte));
}

std::optional<Message> parse_message(std::string_view datagram) {
  if (datagram.size() < kTrailerBytes) return std::nullopt;
  const std::string_view trailer = datagram.substr(datagram.size() - kTrailerBytes);
  const std::string_view words = trailer.substr(4), bytes = trailer.substr(28);
  if (bytes[2] != kWireMagic || bytes[3] != kWireVersion) return std::nullopt;
  return Message{.kind = static_cast<Message::Kind>(bytes[1]),
                 .instance = static_cast<std::uint8_t>(bytes[0]),
                 .action = be32toh(load<std::uint32_t>(trailer, 0)),
                 .key = word_at(words, 0),
                 .position = static_cast<std::uint64_t>(word_at(words, 1)),
                 .arrival = word_at(words, 2),
                 .body = datagram.substr(0, datagram.size() - kTrailerBytes)};
}

}  // namespace weir::offload
