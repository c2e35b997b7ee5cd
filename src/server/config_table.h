#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace weir::server {

// Reads one table of weir.toml. A key that is absent leaves its target as it is. The first mistake is kept,
// with its line, so a reader is a plain list of keys; any key that it did not ask for is a mistake too.
class ConfigTable {
 public:
  using Reader = std::function<void(ConfigTable&)>;

  static Result<> read(std::string_view text, const std::string& path, const Reader& reader);

  bool has(const std::string& key) const { return table_.contains(key); }
  std::vector<std::string> keys() const;

  void flag(const std::string& key, bool& target);
  void number(const std::string& key, double& target);
  void text(const std::string& key, std::string& target);
  void texts(const std::string& key, std::vector<std::string>& target);
  void text_or_texts(const std::string& key, std::vector<std::string>& target);
  void path(const std::string& key, std::string& target);
  void paths(const std::string& key, std::vector<std::string>& target);
  // Whichever of `words` is given; the first if none is.
  std::string choice(const std::string& key, const std::vector<std::string>& words);
  void duration(const std::string& key, Micros& target, Micros min, Micros max);
  // Bytes, or text such as "64MiB".
  void size(const std::string& key, std::uint64_t& target, std::uint64_t min, std::uint64_t max);

  template <typename T>
  void integer(const std::string& key, T& target, std::int64_t min, std::int64_t max) {
    if (const auto value = find_integer(key, min, max)) target = static_cast<T>(*value);
  }
  template <typename T, typename Parse>
  void parsed(const std::string& key, T& target, Parse parse) {
    if (const auto value = find_text(key)) {
      if (Result<T> result = parse(*value); accept(key, result)) target = std::move(*result);
    }
  }

  void table(const std::string& key, const Reader& reader);
  void tables(const std::string& key, const Reader& reader);

  void require(const std::string& key);
  // Reports at the key's line, or at the table's if it has no such key.
  void refuse(const std::string& key, const std::string& message, const std::string& hint = {});
  template <typename T>
  bool accept(const std::string& key, const Result<T>& result) {
    if (!result) refuse(key, result.error().message, result.error().hint);
    return result.has_value();
  }

 private:
  struct File {
    std::string path;
    std::optional<Error> error;
  };

  ConfigTable(const toml::table& table, std::string title, File& file)
      : table_(table), title_(std::move(title)), file_(file) {}

  void run(const Reader& reader);
  const toml::node* find(const std::string& key);
  std::optional<std::string> find_text(const std::string& key);
  std::optional<std::int64_t> find_integer(const std::string& key, std::int64_t min, std::int64_t max);
  void refuse_value(const std::string& key, std::string_view expected);
  std::string resolve(const std::string& path) const;

  const toml::table& table_;
  std::string title_;
  File& file_;
  std::vector<std::string> known_;
};

}  // namespace weir::server
