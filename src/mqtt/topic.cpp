#include "mqtt/topic.h"

#include <algorithm>

#include "mqtt/wire.h"

namespace weir::mqtt {
namespace {

bool has_wildcard(std::string_view text) { return text.find_first_of("+#") != std::string_view::npos; }

bool is_valid_path(std::string_view text) {
  return !text.empty() && is_valid_string(text) &&
         static_cast<std::size_t>(std::ranges::count(text, '/')) < kMaxTopicLevels;
}

// Nearly every topic is short and made only of ASCII from ',' up, which leaves out NUL, '#' and '+'.
bool is_plainly_valid(std::string_view topic) {
  return !topic.empty() && topic.size() < kMaxTopicLevels &&
         std::ranges::all_of(topic, [](char c) { return static_cast<signed char>(c) > '+'; });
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

std::optional<SharedFilter> parse_subscription(std::string_view text) {
  constexpr std::string_view kPrefix = "$share/";
  SharedFilter parsed{{}, text};
  if (text.starts_with(kPrefix)) {
    text.remove_prefix(kPrefix.size());
    const std::size_t slash = text.find('/');
    if (slash == std::string_view::npos) return std::nullopt;
    parsed = {text.substr(0, slash), text.substr(slash + 1)};
    if (!is_valid_topic(parsed.group)) return std::nullopt;
  }
  return is_valid_filter(parsed.filter) ? std::optional(parsed) : std::nullopt;
}

}  // namespace weir::mqtt
