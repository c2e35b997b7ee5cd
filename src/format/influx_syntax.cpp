// InfluxDB line protocol: measurement[,tag=value...] field=value[,field=value...] [timestamp]
#include <algorithm>
#include <charconv>

#include "data/convert.h"
#include "data/encoding.h"
#include "format/record_syntax.h"

namespace weir::format {
namespace {

template <typename T>
std::optional<T> read_whole(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Value> read_unquoted_value(std::string_view text) {
  if (text == "t" || text == "T" || equals_ignoring_case(text, "true")) return Value::boolean(true);
  if (text == "f" || text == "F" || equals_ignoring_case(text, "false")) return Value::boolean(false);
  if (const std::optional<double> real = read_whole<double>(text)) return Value::real(*real);
  const std::string_view digits = text.substr(0, text.size() - 1);
  const bool valid = text.ends_with('i') ? read_whole<std::int64_t>(digits).has_value()
                                         : text.ends_with('u') && read_whole<std::uint64_t>(digits);
  return valid ? std::optional(parse_number(digits)) : std::nullopt;
}

class LineParser {
 public:
  LineParser(std::string_view line, Arena& arena, std::vector<JsonMember>& members)
      : rest_(line), arena_(arena), members_(members) {}

  Result<void> parse() {
    const std::string_view measurement = take_until(", ", ", ");
    if (measurement.empty()) return fail("there is no measurement");
    members_.assign({{"measurement", Value::text(measurement)}});
    while (take(',')) {
      const std::string_view name = WEIR_TRY(take_name());
      members_.push_back({name, Value::text(take_until(", ", ",= "))});
    }
    rest_ = trim(rest_);
    if (rest_.empty()) return fail("there is no field");
    do {
      WEIR_TRY(take_field());
    } while (take(','));
    return take_timestamp();
  }

 private:
  bool take(char c) {
    const bool found = rest_.starts_with(c);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  // A backslash escapes only the characters in `escapable`, and is otherwise itself.
  std::string_view take_until(std::string_view stops, std::string_view escapable) {
    const auto escape_at = [&](std::size_t i) {
      return rest_[i] == '\\' && i + 1 < rest_.size() && escapable.find(rest_[i + 1]) != escapable.npos;
    };
    std::size_t size = 0;
    while (size < rest_.size() && stops.find(rest_[size]) == stops.npos) size += escape_at(size) ? 2 : 1;
    std::string_view text = rest_.substr(0, size);
    if (text.find('\\') != text.npos) {
      char* start = arena_.allocate<char>(size);
      char* to = start;
      for (std::size_t i = 0; i < size; ++i) *to++ = rest_[escape_at(i) ? ++i : i];
      text = {start, to};
    }
    rest_.remove_prefix(size);
    return text;
  }

  Result<std::string_view> take_name() {
    const std::string_view name = take_until(",= ", ",= ");
    if (name.empty() || !take('='))
      return fail("expected name=value at '{}'", excerpt(name.empty() ? rest_ : name));
    return name;
  }

  Result<void> take_field() {
    const std::string_view name = WEIR_TRY(take_name());
    if (take('"')) {
      members_.push_back({name, Value::text(take_until("\"", "\"\\"))});
      if (!take('"')) return fail("the text of field '{}' has no closing quote", excerpt(name));
      return {};
    }
    const std::optional<Value> value = read_unquoted_value(take_until(", ", ""));
    if (!value) return fail("field '{}' is not a number, a boolean or quoted text", excerpt(name));
    members_.push_back({name, *value});
    return {};
  }

  // A tag or field named `timestamp` stands in for the line's own only if that is absent.
  Result<void> take_timestamp() {
    const std::optional<std::int64_t> time = read_whole<std::int64_t>(trim(rest_));
    if (!rest_.empty() && (!time || rest_[0] != ' '))
      return fail("'{}' is not a timestamp", excerpt(trim(rest_)));
    auto member = std::ranges::find(members_, "timestamp", &JsonMember::name);
    if (member == members_.end()) member = members_.insert(member, {"timestamp", Value()});
    if (time) member->value = Value::integer(*time);
    return {};
  }

  std::string_view rest_;
  Arena& arena_;
  std::vector<JsonMember>& members_;
};

class InfluxDecoder final : public RecordDecoder {
 public:
  std::uint32_t decode(std::string_view text, Rows& rows) override {
    std::uint32_t number = 0;
    for (; !text.empty(); ++number) {
      const std::string_view line = trim(take_line(text));
      if (line.empty() || line[0] == '#') continue;
      if (!is_utf8(line)) {
        rows.reject(number, kNotUtf8, line);
      } else if (const Result<void> parsed = LineParser(line, rows.arena(), members_).parse(); !parsed) {
        rows.reject(number, "not line protocol: " + parsed.error().message, line);
      } else {
        rows.add(number, members_, Value::text(line));
      }
    }
    return number;
  }

 private:
  std::vector<JsonMember> members_;
};

class InfluxSyntax final : public RecordSyntax {
 public:
  std::unique_ptr<RecordDecoder> make_decoder() const override { return std::make_unique<InfluxDecoder>(); }
};

}  // namespace

std::unique_ptr<RecordSyntax> make_influx_syntax() { return std::make_unique<InfluxSyntax>(); }

}  // namespace weir::format
