#include "fabric/encoding/schema.h"

#include "data/convert.h"
#include "fabric/encoding/boxes.h"
#include "fabric/wire/seal.h"
#include "format/file_reader.h"
#include "mqtt/topic.h"

namespace weir::fabric {
namespace {

constexpr std::size_t kMaxSampleRows = 1'000'000;

std::vector<format::Field> fields_at(std::span<const Path> paths) {
  std::vector<format::Field> fields;
  for (const Path& path : paths) fields.push_back({.path = path});
  return fields;
}

std::optional<Point> point_in(const format::Decoded& decoded, std::size_t row) {
  Point point{};
  for (std::size_t d = 0; d < decoded.columns.size(); ++d) {
    const Value number = to_number(decoded.columns[d][row]);
    if (!number.is_number()) return std::nullopt;
    point[d] = number.as_number();
  }
  return point;
}

// Like the events that it stands for, a row that could not be encoded plays no part.
Result<std::vector<Point>> read_sample(const std::string& path, std::span<const Path> paths,
                                       const Space& plain) {
  const auto reader =
      WEIR_TRY(format::FileReader::open(path, WEIR_TRY(format::parse_settings({}, path)), fields_at(paths)));
  const auto chunk = reader->make_chunk();
  std::vector<Point> points;
  std::size_t rows = 0;
  std::uint64_t line = 1;
  while (WEIR_TRY(reader->read(*chunk))) {
    Arena arena;
    format::Decoded decoded;
    chunk->decode(arena, decoded);
    if (chunk->first_line != 0) line = chunk->first_line;
    for (const format::Unparsable& bad : decoded.unparsable)
      return fail("line {}: {}", line + bad.record, bad.reason);
    line += decoded.lines;
    rows += decoded.rows;
    if (rows > kMaxSampleRows) return fail("it has more than {} rows", kMaxSampleRows);
    for (std::size_t row = 0; row < decoded.rows; ++row)
      if (const auto point = point_in(decoded, row); point && plain.encode(*point)) points.push_back(*point);
  }
  if (points.size() * 2 <= rows)
    return fail("only {} of its {} rows have every attribute as a number within its range", points.size(),
                rows);
  return points;
}

// Whether some topic matches both, leaving aside what '$' rules out.
bool overlap(std::string_view first, std::string_view second) {
  mqtt::Levels a(first), b(second);
  while (!a.at_end() && !b.at_end()) {
    const std::string_view x = a.next(), y = b.next();
    if (x == "#" || y == "#") return true;
    if (x != y && x != "+" && y != "+") return false;
  }
  return (a.at_end() || a.next() == "#") && (b.at_end() || b.next() == "#");
}

}  // namespace

Result<Path> parse_attribute(const std::string& name) {
  const Result<match::ContentFilter> parsed = match::ContentFilter::compile(name);
  if (!parsed || parsed->condition->kind != expr::Expr::Kind::Column ||
      parsed->attributes[0].kind != match::Attribute::Kind::Field) {
    return Failure(Error{fmt::format("'{}' is not a field of a payload", name), std::nullopt,
                         R"(name it as a 'where' would, such as temp, motor.rpm or "flow rate")"});
  }
  return parsed->attributes[0].path;
}

Result<Schema> Schema::load(const Settings& settings) {
  std::vector<Path> paths;
  std::vector<Interval> ranges;
  for (const AttributeSettings& attribute : settings.attributes) {
    paths.push_back(WEIR_TRY(parse_attribute(attribute.name)));
    ranges.push_back({attribute.min, attribute.max});
  }
  Space space(ranges, settings.bits);
  if (!settings.sample.empty()) {
    Result<std::vector<Point>> sample = read_sample(settings.sample, paths, space);
    if (!sample) {
      return Failure(
          Error{fmt::format("the fabric's sample '{}': {}", settings.sample, sample.error().message),
                std::nullopt, sample.error().hint});
    }
    space = Space(ranges, settings.bits, std::move(*sample));
  }
  return Schema(settings, std::move(paths), std::move(space));
}

Schema::Schema(const Settings& settings, std::vector<Path> paths, Space space)
    : topics_(settings.topics),
      most_prefixes_(settings.prefixes),
      paths_(std::move(paths)),
      space_(std::move(space)),
      decoder_(format::make_message_decoder(format::parse_settings({}, "").value(), fields_at(paths_))) {
  std::string description;
  ByteWriter out(description);
  space_.describe(out);
  for (const AttributeSettings& attribute : settings.attributes) out.text(attribute.name);
  fingerprint_ = keyed_number("schema", description);
}

bool Schema::carries(std::string_view topic) const {
  return std::ranges::any_of(topics_,
                             [&](const std::string& filter) { return mqtt::matches(filter, topic); });
}

std::optional<Prefix> Schema::encode(std::string_view payload) {
  arena_->reset();
  const format::Payload message{{}, payload};
  decoder_->decode({&message, 1}, *arena_, decoded_);
  const std::optional<Point> point = decoded_.rows == 1 ? point_in(decoded_, 0) : std::nullopt;
  return point ? space_.encode(*point) : std::nullopt;
}

std::vector<Prefix> Schema::cover(std::string_view filter, std::string_view condition) const {
  if (std::ranges::none_of(topics_, [&](const std::string& ours) { return overlap(ours, filter); }))
    return {};
  if (condition.empty()) return {Prefix{}};
  const Result<match::ContentFilter> compiled = match::ContentFilter::compile(condition);
  if (!compiled) return {Prefix{}};
  return space_.cover(boxes_around(*compiled, paths_), most_prefixes_);
}

}  // namespace weir::fabric
