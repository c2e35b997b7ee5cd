#include "cli/simulate/load_files.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "format/file_reader.h"

namespace weir::cli {
namespace {

constexpr std::size_t kMostSteps = 100'000, kMostKeys = 10'000'000;

// Calls visit(line, value) for each record of a file, with the value of `field`.
template <typename Visit>
Result<> for_each_record(const std::string& path, std::string_view syntax, const format::Field& field,
                         Visit visit) {
  const format::Option option{"format", OwnedValue(Value::text(syntax))};
  const auto settings = WEIR_TRY(format::parse_settings({&option, 1}, path));
  const auto reader = WEIR_TRY(format::FileReader::open(path, settings, {field}));
  const auto chunk = reader->make_chunk();
  std::uint64_t first_line = 1;
  while (WEIR_TRY(reader->read(*chunk))) {
    Arena arena;
    format::Decoded decoded;
    chunk->decode(arena, decoded);
    if (chunk->first_line != 0) first_line = chunk->first_line;
    for (const format::Unparsable& bad : decoded.unparsable)
      return fail("{}:{}: {}", path, first_line + bad.record, bad.reason);
    for (std::size_t row = 0; row < decoded.rows; ++row)
      WEIR_TRY(visit(first_line + decoded.records[row], decoded.columns[0][row]));
    first_line += decoded.lines;
  }
  return {};
}

format::Field field_named(const std::string& name) { return {.path = {{name}}}; }

Result<double> amount_in(Value value, const std::string& path, std::uint64_t line) {
  const Value number = to_number(value);
  if (number.is_number() && number.as_number() >= 0 && number.as_number() < 1e100) return number.as_number();
  std::string text;
  if (!value.is_null()) append_text(text, value);
  return fail("{}:{}: expected a number of at least 0, and found '{}'", path, line, excerpt(text));
}

Result<std::vector<double>> read_numbers(const std::string& path, std::size_t most) {
  std::vector<double> numbers;
  WEIR_TRY(
      for_each_record(path, "text", field_named("line"), [&](std::uint64_t line, Value value) -> Result<> {
        for (std::string_view rest = trim(value.as_text()); !rest.empty();) {
          const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
          if (numbers.size() == most) return fail("{} has more than {} numbers", path, most);
          numbers.push_back(WEIR_TRY(amount_in(Value::text(word), path, line)));
          rest = trim(rest.substr(word.size()));
        }
        return {};
      }));
  return numbers;
}

// Whether the first line that is not blank is one number, as a count is and no header.
Result<bool> starts_with_number(const std::string& path) {
  std::optional<bool> answer;
  const Result<> read =
      for_each_record(path, "text", field_named("line"), [&](std::uint64_t, Value line) -> Result<> {
        if (trim(line.as_text()).empty()) return {};
        answer = parse_number(trim(line.as_text())).is_number();
        return fail("enough");
      });
  if (answer) return *answer;
  WEIR_TRY(Result<>(read));
  return fail("{} is empty", path);
}

Result<std::vector<double>> read_counted_trace(const std::string& path) {
  const std::vector<double> numbers = WEIR_TRY(read_numbers(path, 2 * kMostSteps + 1));
  if (static_cast<double>(numbers.size()) != 2 * numbers[0] + 1) {
    return Failure(Error{fmt::format("{} announces {} lines of 'second rate', and {} numbers follow", path,
                                     numbers[0], numbers.size() - 1),
                         std::nullopt, "a plain column of rates needs a header line, such as 'value'"});
  }
  std::vector<double> rates;
  for (std::size_t i = 1; i < numbers.size(); i += 2) {
    // A rate holds until the next one's second.
    const double seconds = i + 2 < numbers.size() ? numbers[i + 2] - numbers[i] : 1;
    if (seconds < 1 || seconds != std::floor(seconds))
      return fail("{}: second {} follows second {}; they must rise by whole seconds", path, numbers[i + 2],
                  numbers[i]);
    if (static_cast<double>(rates.size()) + seconds > kMostSteps)
      return fail("{} has more than {} steps", path, kMostSteps);
    rates.insert(rates.end(), static_cast<std::size_t>(seconds), numbers[i + 1]);
  }
  return rates;
}

Result<std::vector<double>> read_column(const std::string& path, const std::string& column) {
  std::vector<double> rates;
  WEIR_TRY(
      for_each_record(path, "csv", field_named(column), [&](std::uint64_t line, Value value) -> Result<> {
        if (rates.size() == kMostSteps) return fail("{} has more than {} steps", path, kMostSteps);
        rates.push_back(WEIR_TRY(amount_in(value, path, line)));
        return {};
      }));
  return rates;
}

Result<std::vector<double>> read_table(const std::string& path, const std::string& column) {
  if (!column.empty()) return read_column(path, column);
  for (const char* usual : {"value", "rate"}) {
    Result<std::vector<double>> rates = read_column(path, usual);
    const bool lacks_column = !rates && rates.error().span;
    if (!lacks_column) return rates;
  }
  std::string last;
  WEIR_TRY(for_each_record(
      path, "csv", {.kind = format::Field::Kind::All}, [&](std::uint64_t, Value row) -> Result<> {
        if (!last.empty()) return {};
        Arena arena;
        std::vector<JsonMember> members;
        append_members(members, row, arena);
        if (members.size() > 2)
          return fail("{} has no column 'value' or 'rate': name the rates with --column", path);
        if (!members.empty()) last = members.back().name;
        return {};
      }));
  if (parse_number(last).is_number()) return fail("{} needs a header line, such as 'timestamp,value'", path);
  return last.empty() ? std::vector<double>() : read_column(path, last);
}

}  // namespace

Result<std::vector<double>> read_trace(const std::string& path, const std::string& column) {
  if (path == "-") return fail("a trace must be a file, and not standard input");
  const bool counted = column.empty() && WEIR_TRY(starts_with_number(path));
  std::vector<double> rates = WEIR_TRY(counted ? read_counted_trace(path) : read_table(path, column));
  if (rates.empty()) return fail("{} has no rates", path);
  return rates;
}

Result<std::vector<double>> read_key_frequencies(const std::string& path) {
  std::vector<double> numbers = WEIR_TRY(read_numbers(path, kMostKeys));
  constexpr std::size_t kHead = 3;
  if (numbers.size() >= kHead && numbers[1] == 1 && numbers[2] == 0) {
    if (static_cast<double>(numbers.size() - kHead) != numbers[0])
      return fail("{} announces {} keys, and has {}", path, numbers[0], numbers.size() - kHead);
    numbers.erase(numbers.begin(), numbers.begin() + kHead);
  }
  if (std::ranges::all_of(numbers, [](double frequency) { return frequency == 0; }))
    return fail("{} gives no key a frequency above 0", path);
  return numbers;
}

}  // namespace weir::cli
