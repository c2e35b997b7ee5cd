#include "server/config_table.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/size.h"
#include "base/text.h"

namespace weir::server {
namespace {

// Two of them joined, as a prefix and a filter are, still fit in an MQTT string.
constexpr std::size_t kMaxTextBytes = 32'000;

constexpr const char* kMosquittoHint = "the file must be TOML: docs/mosquitto.md translates a mosquitto.conf";

bool is_usable_text(const toml::node& node) {
  const std::string_view text = node.value_exact<std::string_view>().value_or("");
  return !text.empty() && text.size() <= kMaxTextBytes && text.find('\0') == std::string_view::npos;
}

std::string listed(const std::vector<std::string>& words) {
  std::string list;
  for (const std::string& word : words) list += (list.empty() ? "" : ", ") + word;
  return list;
}

// toml++ recurses once for each part of a dotted key, with no limit of its own.
Result<> check_key_depth(std::string_view text, const std::string& path) {
  constexpr int kMaxDots = 1000;
  int line = 1;
  int dots = 0;
  for (const char c : text) {
    if (c == '\n') ++line;
    dots = c == '\n' ? 0 : dots + (c == '.' ? 1 : 0);
    if (dots > kMaxDots) return fail("{}, line {}: more than {} dots on one line", path, line, kMaxDots);
  }
  return {};
}

}  // namespace

Result<> ConfigTable::read(std::string_view text, const std::string& path, const Reader& reader) {
  WEIR_TRY(check_key_depth(text, path));
  File file{path, std::nullopt};
  try {
    const toml::table root = toml::parse(text);
    ConfigTable(root, "", file).run(reader);
  } catch (const toml::parse_error& error) {
    return Failure(Error{fmt::format("{}, line {}: {}", path, error.source().begin.line, error.description()),
                         {},
                         path.ends_with(".conf") ? kMosquittoHint : ""});
  }
  if (file.error) return Failure(std::move(*file.error));
  return {};
}

void ConfigTable::run(const Reader& reader) {
  if (file_.error) return;
  reader(*this);
  for (const std::string& key : keys()) {
    if (std::ranges::find(known_, key) != known_.end()) continue;
    // A misspelt key is the likely cause of any other mistake, so it is reported instead.
    file_.error.reset();
    const std::string hint = suggest(key, known_);
    return refuse(key, fmt::format("unknown key '{}'{}", key, title_.empty() ? "" : " in " + title_),
                  hint.empty() ? "the keys here are " + listed(known_) : hint);
  }
}

std::vector<std::string> ConfigTable::keys() const {
  std::vector<std::string> names;
  for (const auto& [key, value] : table_) names.emplace_back(key.str());
  return names;
}

const toml::node* ConfigTable::find(const std::string& key) {
  known_.push_back(key);
  return table_.get(key);
}

void ConfigTable::refuse(const std::string& key, const std::string& message, const std::string& hint) {
  if (file_.error) return;
  const toml::node* node = has(key) ? table_.get(key) : &table_;
  file_.error =
      Error{fmt::format("{}, line {}: {}", file_.path, node->source().begin.line, message), {}, hint};
}

void ConfigTable::refuse_value(const std::string& key, std::string_view expected) {
  refuse(key, fmt::format("'{}' must be {}", key, expected));
}

void ConfigTable::require(const std::string& key) {
  if (!has(key)) refuse(key, fmt::format("{} needs the key '{}'", title_, key));
}

std::optional<std::string> ConfigTable::find_text(const std::string& key) {
  const toml::node* node = find(key);
  if (!node) return std::nullopt;
  if (is_usable_text(*node)) return node->as_string()->get();
  refuse_value(key, fmt::format("text in quotes, of 1 to {} bytes", kMaxTextBytes));
  return std::nullopt;
}

std::optional<std::int64_t> ConfigTable::find_integer(const std::string& key, std::int64_t min,
                                                      std::int64_t max) {
  const toml::node* node = find(key);
  if (!node) return std::nullopt;
  const auto value = node->value_exact<std::int64_t>();
  if (value && *value >= min && *value <= max) return value;
  refuse_value(key, fmt::format("a whole number from {} to {}", min, max));
  return std::nullopt;
}

void ConfigTable::flag(const std::string& key, bool& target) {
  const toml::node* node = find(key);
  if (!node) return;
  if (!node->is_boolean()) return refuse_value(key, "true or false");
  target = node->as_boolean()->get();
}

void ConfigTable::number(const std::string& key, double& target) {
  const toml::node* node = find(key);
  if (!node) return;
  const std::optional<double> value = node->is_number() ? node->value<double>() : std::nullopt;
  if (!value || !std::isfinite(*value)) return refuse_value(key, "a number");
  target = *value;
}

void ConfigTable::text(const std::string& key, std::string& target) {
  if (auto value = find_text(key)) target = std::move(*value);
}

void ConfigTable::texts(const std::string& key, std::vector<std::string>& target) {
  const toml::node* node = find(key);
  if (!node) return;
  constexpr std::string_view kExpected = R"(a list of texts, such as ["a", "b"])";
  if (!node->is_array()) return refuse_value(key, kExpected);
  for (const toml::node& item : *node->as_array()) {
    if (!is_usable_text(item)) return refuse_value(key, kExpected);
    target.push_back(item.as_string()->get());
  }
}

void ConfigTable::text_or_texts(const std::string& key, std::vector<std::string>& target) {
  table_[key].is_string() ? text(key, target.emplace_back()) : texts(key, target);
}

std::string ConfigTable::resolve(const std::string& path) const {
  std::error_code ignored;
  return std::filesystem::absolute(std::filesystem::path(file_.path).parent_path() / path, ignored).string();
}

void ConfigTable::path(const std::string& key, std::string& target) {
  if (const auto value = find_text(key)) target = resolve(*value);
}

void ConfigTable::paths(const std::string& key, std::vector<std::string>& target) {
  texts(key, target);
  for (std::string& each : target) each = resolve(each);
}

std::string ConfigTable::choice(const std::string& key, const std::vector<std::string>& words) {
  std::string word = find_text(key).value_or(words.front());
  if (std::ranges::find(words, word) == words.end()) {
    refuse(key, fmt::format("'{}' must be one of {}", key, listed(words)), suggest(word, words));
  }
  return word;
}

void ConfigTable::duration(const std::string& key, Micros& target, Micros min, Micros max) {
  const toml::node* node = find(key);
  if (!node) return;
  const auto value = parse_duration(node->value_exact<std::string>().value_or(""));
  if (!value || *value < min || *value > max) {
    return refuse_value(
        key, fmt::format(R"(a duration from "{}" to "{}")", format_duration(min), format_duration(max)));
  }
  target = *value;
}

void ConfigTable::size(const std::string& key, std::uint64_t& target, std::uint64_t min, std::uint64_t max) {
  const toml::node* node = find(key);
  if (!node) return;
  const auto value = parse_size(node->is_integer() ? std::to_string(node->as_integer()->get())
                                                   : node->value_exact<std::string>().value_or(""));
  if (!value || *value < min || *value > max) {
    return refuse_value(key, fmt::format(R"(a size from "{}" to "{}")", format_size(min), format_size(max)));
  }
  target = *value;
}

void ConfigTable::table(const std::string& key, const Reader& reader) {
  const toml::node* node = find(key);
  if (!node) return;
  if (!node->is_table()) {
    return refuse_value(
        key, title_.empty() ? "a table, written [" + key + "]" : "a table, written { key = value }");
  }
  ConfigTable(*node->as_table(), title_.empty() ? "[" + key + "]" : "'" + key + "'", file_).run(reader);
}

void ConfigTable::tables(const std::string& key, const Reader& reader) {
  const toml::node* node = find(key);
  if (!node) return;
  const std::string title = "[[" + key + "]]";
  if (!node->is_array_of_tables()) return refuse_value(key, "a list of tables, each written " + title);
  for (const toml::node& item : *node->as_array()) ConfigTable(*item.as_table(), title, file_).run(reader);
}

}  // namespace weir::server
