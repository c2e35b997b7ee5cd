#include "mqtt/topic.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "mqtt/wire.h"

namespace weir::mqtt {
namespace {

constexpr std::string_view kSharePrefix = "$share/", kWherePrefix = "$where/";

bool is_valid_path(std::string_view text) {
  return !text.empty() && is_valid_string(text) &&
         static_cast<std::size_t>(std::ranges::count(text, '/')) < kMaxTopicLevels;
}

// Nearly every topic is short and made only of ASCII from ',' up, which leaves out NUL, '#' and '+'.
bool is_plainly_valid(std::string_view topic) {
  return !topic.empty() && topic.size() < kMaxTopicLevels &&
         std::ranges::all_of(topic, [](char c) { return static_cast<signed char>(c) > '+'; });
}

// Moves the level after `prefix` out of `text`. False if the prefix is there without a proper level.
bool take_prefixed(std::string_view prefix, std::string_view& text, std::string_view& level) {
  if (!text.starts_with(prefix)) return true;
  const std::size_t slash = text.find('/', prefix.size());
  if (slash == std::string_view::npos) return false;
  level = text.substr(prefix.size(), slash - prefix.size());
  text.remove_prefix(slash + 1);
  return is_valid_topic(level);
}

}  // namespace

bool is_valid_topic(std::string_view topic) {
  return is_plainly_valid(topic) || (is_valid_path(topic) && !has_wildcard(topic));
}

bool is_valid_filter(std::string_view filter) {
  if (!is_valid_path(filter)) return false;
  for (Levels levels(filter); !levels.at_end();) {
    const std::string_view level = levels.next();
    const bool whole_wildcard = level == "+" || (level == "#" && levels.at_end());
    if (!whole_wildcard && has_wildcard(level)) return false;
  }
  return true;
}

bool matches(std::string_view filter, std::string_view topic) {
  if (topic.starts_with('$') && !filter.starts_with('$')) return false;
  Levels names(topic);
  for (Levels patterns(filter); !patterns.at_end();) {
    const std::string_view pattern = patterns.next();
    if (pattern == "#") return true;
    if (names.at_end()) return false;
    const std::string_view name = names.next();
    if (pattern != "+" && pattern != name) return false;
  }
  return names.at_end();
}

std::optional<SharedFilter> parse_unshared(std::string_view text) {
  SharedFilter parsed{{}, text};
  if (!take_prefixed(kWherePrefix, parsed.filter, parsed.where) || !is_valid_filter(parsed.filter))
    return std::nullopt;
  const bool misplaced_prefix =
      parsed.filter.starts_with(kSharePrefix) || parsed.filter.starts_with(kWherePrefix);
  return !parsed.where.empty() && misplaced_prefix ? std::nullopt : std::optional(parsed);
}

std::optional<SharedFilter> parse_subscription(std::string_view text) {
  std::string_view group;
  if (!take_prefixed(kSharePrefix, text, group)) return std::nullopt;
  std::optional<SharedFilter> parsed = parse_unshared(text);
  if (parsed) parsed->group = group;
  return parsed;
}

std::string SharedFilter::condition() const {
  std::string text;
  for (std::size_t i = 0; i < where.size(); ++i) {
    const char* digits = where.data() + i + 1;
    unsigned char byte = 0;
    const bool is_escape = where[i] == '%' && i + 2 < where.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    text += is_escape ? static_cast<char>(byte) : where[i];
    if (is_escape) i += 2;
  }
  return text;
}

std::string where_prefix(std::string_view condition) {
  std::string prefix(kWherePrefix);
  for (const char c : condition) {
    const bool is_plain =
        static_cast<unsigned char>(c) >= ' ' && c != '/' && c != '+' && c != '#' && c != '%';
    prefix += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return prefix + '/';
}

}  // namespace weir::mqtt
