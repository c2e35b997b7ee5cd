#include "base/size.h"

#include <charconv>
#include <cmath>

#include "base/text.h"

namespace weir {
namespace {

struct SizeUnit {
  std::string_view name;
  std::uint64_t bytes;
};

constexpr SizeUnit kSizeUnits[] = {
    {"TiB", 1ULL << 40},       {"GiB", 1ULL << 30},   {"MiB", 1ULL << 20}, {"KiB", 1ULL << 10}, {"B", 1},
    {"TB", 1'000'000'000'000}, {"GB", 1'000'000'000}, {"MB", 1'000'000},   {"KB", 1'000},       {"", 1}};

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
  text = trim(text);
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  for (const SizeUnit& unit : kSizeUnits) {
    if (!equals_ignoring_case(trim({end, text.end()}), unit.name)) continue;
    const double bytes = count * static_cast<double>(unit.bytes);
    if (bytes >= 0 && bytes <= static_cast<double>(kMaxSize)) return std::llround(bytes);
  }
  return std::nullopt;
}

std::string format_size(std::uint64_t bytes) {
  for (const SizeUnit& unit : kSizeUnits) {
    if (bytes != 0 && bytes % unit.bytes == 0) return std::to_string(bytes / unit.bytes).append(unit.name);
  }
  return "0B";
}

}  // namespace weir
