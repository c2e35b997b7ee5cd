#include "mqtt/portable.h"

#include <algorithm>
#include <bit>

namespace weir::mqtt {
namespace {

bool is_disallowed(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0xfdd0 && code <= 0xfdef) ||
         (code & 0xfffe) == 0xfffe;
}

bool is_portable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return true;
  while (!text.empty()) {
    const auto lead = static_cast<std::uint8_t>(text[0]);
    const int ones = std::countl_one(lead);
    const std::string_view character = text.substr(0, std::max(ones, 1));
    std::uint32_t code = lead & (0x7fU >> ones);
    for (const char next : character.substr(1)) code = code << 6 | (next & 0x3fU);
    if (is_disallowed(code)) return false;
    text.remove_prefix(character.size());
  }
  return true;
}

bool is_portable(const PropertyEntry& entry) {
  return entry.id == Property::kCorrelationData || (is_portable(entry.name) && is_portable(entry.text));
}

}  // namespace

bool is_portable(const Publish& publish) {
  if (!is_portable(publish.topic)) return false;
  return publish.properties.bytes.empty() ||
         std::ranges::all_of(publish.properties.entries(),
                             [](const PropertyEntry& entry) { return is_portable(entry); });
}

}  // namespace weir::mqtt
