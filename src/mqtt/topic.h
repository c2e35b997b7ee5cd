#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::mqtt {

inline constexpr std::size_t kMaxTopicLevels = 200;

inline bool has_wildcard(std::string_view text) { return text.find_first_of("+#") != std::string_view::npos; }

// Valid UTF-8 of 1 to 65,535 bytes and at most kMaxTopicLevels levels; a topic has no wildcard, and a
// filter's wildcards are whole levels, with '#' last.
bool is_valid_topic(std::string_view topic);
bool is_valid_filter(std::string_view filter);

// A filter that starts with a wildcard does not match a topic that starts with '$' [MQTT-4.7.2-1].
bool matches(std::string_view filter, std::string_view topic);

// "$share/GROUP/$where/CONDITION/FILTER" taken apart. Either prefix may be absent.
struct SharedFilter {
  std::string_view group;
  std::string_view filter;
  std::string_view where;  // As written, with its escapes.

  std::string condition() const;
};
// Nothing if the group or the filter is invalid, or the condition is empty.
std::optional<SharedFilter> parse_subscription(std::string_view text);
// The same where "$share" is a level like any other.
std::optional<SharedFilter> parse_unshared(std::string_view text);

// "$where/CONDITION/", with what a topic level cannot hold percent-encoded.
std::string where_prefix(std::string_view condition);

// Walks the levels of a topic or filter. "a/" has two, the second empty.
class Levels {
 public:
  explicit Levels(std::string_view text) : rest_(text) {}

  bool at_end() const { return at_end_; }
  std::string_view next() {
    const std::size_t slash = rest_.find('/');
    const std::string_view level = rest_.substr(0, slash);
    at_end_ = slash == std::string_view::npos;
    if (!at_end_) rest_.remove_prefix(slash + 1);
    return level;
  }

 private:
  std::string_view rest_;
  bool at_end_ = false;
};

}  // namespace weir::mqtt
