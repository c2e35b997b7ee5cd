#include "data/encoding.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

namespace weir {
namespace {

// The bytes of the printable character that `bytes` starts with; 0 if there is none.
std::size_t printable_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  const std::string_view character = bytes.substr(0, length);
  if (!is_utf8(character)) return 0;
  const bool c1_control = lead == 0xc2 && static_cast<unsigned char>(character[1]) < 0xa0;
  return c1_control ? 0 : length;
}

}  // namespace

void append_base64(std::string& out, std::string_view bytes) {
  out += absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> decode_base64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  return bytes;
}

void append_printable(std::string& out, std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = printable_length(bytes);
    if (length > 0) {
      out += bytes.substr(0, length);
      bytes.remove_prefix(length);
      continue;
    }
    switch (bytes.front()) {
      case '\n': out += "\\n"; break;
      case '\r': out += "\\r"; break;
      case '\t': out += "\\t"; break;
      default: out += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    }
    bytes.remove_prefix(1);
  }
}

std::string excerpt(std::string_view bytes, std::size_t most) {
  const bool cut = bytes.size() > most;
  for (int back = 0; cut && back < 3 && most > 0 && (bytes[most] & 0xc0) == 0x80; ++back) --most;
  std::string out;
  append_printable(out, bytes.substr(0, most));
  return cut ? out + "..." : out;
}

}  // namespace weir
