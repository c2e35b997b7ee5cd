// Content filters, the formats of payloads and files, and the small languages of settings.
#include <sys/mman.h>
#include <unistd.h>

#include <protozero/pbf_writer.hpp>

#include "access/acl.h"
#include "access/passwords.h"
#include "base/file.h"
#include "base/size.h"
#include "custom/protocol.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "data/interval_text.h"
#include "data/json.h"
#include "data/time_text.h"
#include "fabric/encoding/schema.h"
#include "format/binary_layout.h"
#include "format/capture.h"
#include "format/file_reader.h"
#include "fuzz/fuzz.h"
#include "match/filter_set.h"
#include "mqtt/topic.h"
#include "net/address.h"
#include "offload/wire.h"

namespace weir::fuzz {
namespace {

using format::Field;
using Options = std::vector<std::pair<std::string, Value>>;
using Payloads = std::vector<format::Payload>;

constexpr std::string_view kUsualJson =
    R"({"a":1,"b":2.5,"c":"on","s":"Ab c","xs":[1,"x",{"a":null}],"o":{"a":true}})";

Result<std::shared_ptr<const format::Settings>> settings_of(const Options& options,
                                                            std::string_view path = "") {
  std::vector<format::Option> all;
  for (const auto& [name, value] : options) all.push_back({name, OwnedValue(value)});
  return format::parse_settings(all, path);
}

Payloads payloads_of(Parts& parts) {
  Payloads payloads;
  for (const std::string_view bytes : parts.rest()) payloads.push_back({"t/1", bytes});
  return payloads;
}

// The values of its attributes; none if the payload is broken JSON.
std::optional<std::vector<Value>> attributes_in(const match::ContentFilter& filter, format::Payload message,
                                                Arena& arena) {
  std::vector<Field> fields;
  for (const match::Attribute& each : filter.attributes)
    fields.push_back(
        {each.kind == match::Attribute::Kind::Field ? Field::Kind::Named : Field::Kind::Payload, each.path});
  format::Decoded decoded;
  format::make_message_decoder(settings_of({}).value(), fields)->decode({&message, 1}, arena, decoded);
  if (decoded.rows != 1) return std::nullopt;
  std::vector<Value> values;
  for (const match::Attribute& each : filter.attributes) {
    const bool is_topic = each.kind == match::Attribute::Kind::Topic;
    values.push_back(is_topic ? Value::text(message.topic) : arena.copy(decoded.columns[values.size()][0]));
  }
  return values;
}

// Also checks that a row alone, and in a batch beside a row of NULLs, has the same value.
bool passes(const expr::Expr& condition, const std::vector<Value>& values, std::size_t max_value_bytes,
            Arena& arena) {
  std::vector<const Value*> alone, beside;
  for (const Value& value : values) {
    Value* two = arena.filled(2, Value());
    two[1] = value;
    alone.push_back(&value);
    beside.push_back(two);
  }
  std::uint64_t unusable = 0;
  const expr::Context context{arena, unusable, max_value_bytes};
  check_same("values", checked_text(expr::evaluate(condition, {2, beside.data()}, context)[1]),
             checked_text(expr::evaluate(condition, {1, alone.data()}, context)[0]));
  std::uint32_t row = 0;
  return expr::select(condition, {1, alone.data()}, context, &row) == 1;
}

// The fabric may send a subscriber too much, but never too little.
void check_cover(std::string_view condition, std::string_view payload) {
  static fabric::Schema schema =
      fabric::Schema::load(
          {.topics = {"#"}, .attributes = {{"a", 0, 10}, {"b", -5, 5}}, .bits = 10, .prefixes = 4})
          .value();
  const std::optional<fabric::Prefix> place = schema.encode(payload);
  if (!place) return;
  WEIR_CHECK(std::ranges::any_of(schema.cover("#", condition),
                                 [&](fabric::Prefix each) { return each.covers(*place); }));
}

// Filters, a line each; then payloads. The index must match what evaluating each filter selects.
bool run_filters(std::string_view input) {
  Parts parts(input, 5);
  std::map<match::EntryId, std::pair<std::string_view, match::ContentFilter>> filters;
  match::FilterSet set;
  for (std::string_view lines = parts.take(); !lines.empty() && filters.size() < 40;) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(std::min(lines.size(), line.size() + 1));
    const Result<match::ContentFilter> filter = match::ContentFilter::compile(line);
    if (filter && set.add(filters.size(), *filter)) filters.emplace(filters.size(), std::pair(line, *filter));
  }
  if (filters.empty()) return false;
  Payloads messages = payloads_of(parts);
  messages.push_back({"t/2", kUsualJson});
  match::DecodedMessage decoded;
  match::Scratch scratch;
  for (const format::Payload message : messages) {
    std::vector<match::EntryId> found, wanted;
    set.match(message, decoded, scratch, found);
    std::ranges::sort(found);
    Arena arena;
    for (const auto& [id, each] : filters) {
      const auto values = attributes_in(each.second, message, arena);
      if (!values) std::erase(found, id);
      if (values && passes(*each.second.condition, *values, decoded.probe().max_value_bytes, arena))
        wanted.push_back(id);
    }
    check_same("matches", found, wanted);
    if (!found.empty()) check_cover(filters.at(found[0]).first, message.bytes);
    if (filters.size() > 2) WEIR_CHECK(set.remove(filters.extract(filters.begin()).key()));
  }
  return true;
}

Texts filter_corpus() {
  Texts corpus{
      join({"a = 1\na = 1 AND b > 2\na IN (1, '2', 3.0) AND c = 'on'\nb BETWEEN -1 AND 2.5 OR NOT a < 4\n"
            "a <> 1 AND b <= 9007199254740993\nc IS NULL OR o.a\nvalue >= '1s'\ntopic LIKE 't/%' AND xs[0] = "
            "1",
            R"({"a":"2","b":-0.0,"c":"on"})", "54.3", R"({"a":3,"b":4,"c":null})"}),
      join({"(a > 2 OR b < 0) AND (a < 7 OR b >= 1) AND NOT (a = 3)", R"({"a":8,"b":1})", R"({"a":)"})};
  for (std::string expression : questions_in("tests/expr/tables")) {
    // With only constants it would be worked out as it is compiled, so its first text comes from the payload.
    const std::size_t start = expression.find("('"), end = expression.find('\'', start + 2);
    std::string payload = R"({"s":)";
    if (start != std::string::npos && end != std::string::npos) {
      append_json_string(payload, expression.substr(start + 2, end - start - 2));
      expression = join({expression.replace(start + 1, end - start, "s"), payload + '}'});
    }
    corpus.push_back(expression);
  }
  return corpus;
}

std::vector<Field> fields_named(const Texts& names) {
  std::vector<Field> fields;
  for (const std::string& name : names) {
    const Field::Kind kind = name == "*"         ? Field::Kind::All
                             : name == "payload" ? Field::Kind::Payload
                                                 : Field::Kind::Named;
    fields.push_back({kind, kind == Field::Kind::Named ? Path{{name}} : Path{}, true});
  }
  return fields;
}

// A row is its values; a rejection starts with '!'. The rows come first.
Texts checked_rows(const format::Decoded& decoded) {
  Texts rows(decoded.rows);
  for (std::size_t row = 0; row < decoded.rows; ++row) {
    for (const Value* column : decoded.columns) rows[row] += checked_text(column[row]) + ' ';
  }
  WEIR_CHECK(std::is_sorted(decoded.records, decoded.records + decoded.rows));
  for (const format::Unparsable& each : decoded.unparsable)
    rows.push_back(fmt::format("!{}: {}", each.reason, each.text));
  return rows;
}

bool is_row(const std::string& row) { return !row.starts_with('!'); }

// In one batch. That must give the same as a new decoder for each message, loaded from the last one's state.
Texts decode_all(const Options& options, const std::vector<Field>& fields, const Payloads& messages) {
  const auto settings = settings_of(options).value();
  Arena arena;
  format::Decoded decoded;
  std::string state;
  Texts apart;
  for (const format::Payload& message : messages) {
    const auto decoder = format::make_message_decoder(settings, fields);
    ByteReader in(state);
    if (!state.empty()) decoder->load(in);
    WEIR_CHECK(in.ok());
    decoded.want_names = true;
    decoder->decode({&message, 1}, arena, decoded);
    std::ranges::move(checked_rows(decoded), std::back_inserter(apart));
    ByteWriter out(state.erase());
    decoder->save(out);
  }
  std::stable_partition(apart.begin(), apart.end(), is_row);
  decoded.want_names = false;
  const auto decoder = format::make_message_decoder(settings, fields);
  decoder->decode(messages, arena, decoded);
  check_same("rows together and apart", checked_rows(decoded), apart);
  return apart;
}

// The readers of files take a path, so this gives some bytes in memory one.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) {
    WEIR_CHECK(write(file_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_{memfd_create("fuzz", MFD_CLOEXEC)};
};

Texts read_all(const Options& options, const std::vector<Field>& fields, std::string_view bytes,
               bool want_names) {
  const MemoryFile file(bytes);
  const auto reader =
      format::FileReader::open(file.path(), settings_of(options, "input.json").value(), fields);
  if (!reader) return {};
  Texts rows;
  Arena arena;
  format::Decoded decoded{.want_names = want_names};
  for (const auto chunk = (*reader)->make_chunk(); (*reader)->read(*chunk).value_or(false); arena.reset()) {
    chunk->decode(arena, decoded);
    std::ranges::move(checked_rows(decoded), std::back_inserter(rows));
  }
  return rows;
}

std::string layout_text(const format::BinaryLayout& layout) {
  std::string text;
  std::uint32_t at = 0;
  for (const format::BinaryField& field : layout.fields) {
    text +=
        fmt::format("skip {}, {} {}{}{}, ", field.offset - at, field.name,
                    "uif"[static_cast<int>(field.kind)], 8 * field.width, field.little_endian ? "le" : "be");
    at = field.offset + field.width;
  }
  return text + fmt::format("skip {}", layout.size - at);
}

// A layout, then records.
bool run_layouts(std::string_view input) {
  Parts parts(input, 4);
  const std::string_view text = parts.take();
  const Result<format::BinaryLayout> layout = format::parse_binary_layout(text);
  // SQL gives an option only UTF-8.
  if (!layout || !is_utf8(text)) return false;
  check_same("layouts", layout_text(format::parse_binary_layout(layout_text(*layout)).value()),
             layout_text(*layout));
  Texts names;
  for (const format::BinaryField& field : layout->fields) {
    WEIR_CHECK(field.offset + field.width <= layout->size && field.divisor > 0 && field.multiplier != 0);
    names.push_back(field.name);
  }
  const Payloads records = payloads_of(parts);
  const Options options{{"layout", Value::text(text)}};
  const Texts rows = decode_all(options, fields_named(names), records);
  WEIR_CHECK(std::ranges::count_if(rows, is_row) == std::ranges::count_if(records, [&](format::Payload each) {
               return each.bytes.size() >= layout->size;
             }));
  decode_all(options, fields_named({"*", "payload"}), records);
  return true;
}

Texts layout_corpus() {
  Texts corpus;
  for (const char* layout :
       {"sensor u16, skip 2, temp i16le * 0.1 - 40", "little endian; a: uint8_t\nb f32 / 16 + 1",
        "a u64, b i24 big, pad 1, c float64_be * -1e-20", "x s8"})
    corpus.push_back(join({layout, "\x01\x82\x03\xff\x7f\x06\x07\x08 and some more bytes", "ab"}));
  return corpus;
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char c : text) (special.find(c) == special.npos ? out : out += '\\') += c;
  return out;
}

// Messages. The last is also written into a line, as a tag and as a field, and must be read back.
bool run_line_protocol(std::string_view input) {
  Parts parts(input, 4);
  const Payloads messages = payloads_of(parts);
  const Options options{{"format", Value::text("influx")}};
  const Texts rows =
      decode_all(options, fields_named({"*", "measurement", "timestamp", "a", "payload"}), messages);

  const std::string_view text = messages.back().bytes;
  if (is_utf8(text) && text.find_first_of("\r\n") == text.npos) {
    const std::string_view tag = text.substr(0, text.find('\\'));
    const std::string line = fmt::format("m,t={} f=\"{}\" 5", escaped(tag, ",= "), escaped(text, "\"\\"));
    check_same("values", decode_all(options, fields_named({"t", "f"}), {{"t", line}}),
               {fmt::format("{} {} ", checked_text(Value::text(tag)), checked_text(Value::text(text)))});
  }
  return std::ranges::any_of(rows, is_row);
}

Texts line_protocol_corpus() {
  return {"cpu,host=a\\ b,a=x\\,y load=0.5,n=-3i,u=18446744073709551615u,ok=T 1700000000000000000",
          join({"# comment\nm\\ 1 a=\"say \\\"hi\\\" \\\\\",timestamp=2\r\n\nm a=1e3,b=false 7\n",
                "m,t=1 a=nan"})};
}

// A state to load; then messages, each a byte that picks its topic and a payload.
bool run_sparkplug(std::string_view input) {
  constexpr const char* kTopics[] = {"spBv1.0/g/NBIRTH/n",    "spBv1.0/g/NDATA/n",  "spBv1.0/g/DBIRTH/n/d",
                                     "x/spBv1.0/g/DDATA/n/d", "spBv1.0/g/NDEATH/n", "spBv1.0/STATE/host"};
  Parts parts(input, 8);
  const std::string_view state = parts.take();
  Payloads messages = payloads_of(parts);
  for (format::Payload& message : messages)
    message.topic = kTopics[take_byte(message.bytes) % std::size(kTopics)];
  if (mqtt::is_valid_topic(state) && !messages.empty()) messages.back().topic = state;
  const Options options{{"format", Value::text("sparkplug")}};
  const std::vector<Field> fields = fields_named({"*", "name", "value"});

  const auto decoder = format::make_message_decoder(settings_of(options).value(), fields);
  ByteReader in(state);
  if (decoder->load(in); in.ok()) {
    Arena arena;
    format::Decoded decoded;
    decoder->decode(messages, arena, decoded);
    checked_rows(decoded);
  }
  return std::ranges::any_of(decode_all(options, fields, messages), is_row);
}

// Field numbers are those of sparkplug_b.proto.
std::string sparkplug_metric(std::string_view name, std::uint32_t datatype) {
  constexpr std::uint32_t kFloat = 9, kDouble = 10, kBoolean = 11, kString = 12, kDataSet = 16,
                          kTemplate = 19;
  std::string bytes;
  protozero::pbf_writer metric(bytes);
  if (!name.empty()) metric.add_string(1, name.data(), name.size());
  metric.add_uint64(2, datatype);
  if (!name.empty()) metric.add_uint32(4, datatype);
  if (datatype == kDataSet) {
    protozero::pbf_writer set(metric, 17);
    set.add_string(2, "column");
    set.add_uint32(3, 1);
    protozero::pbf_writer row(set, 4);
    protozero::pbf_writer(row, 1).add_uint32(1, 200);
  } else if (datatype == kTemplate) {
    protozero::pbf_writer(metric, 18).add_message(2, sparkplug_metric("inner", kDataSet));
  } else if (datatype > kDataSet) {
    metric.add_bytes(16, std::string("\x03\0\0\0\xa0xyz", 8));
  } else if (datatype == kFloat || datatype == kDouble) {
    datatype == kFloat ? metric.add_float(12, 21.3F) : metric.add_double(13, -0.5);
  } else if (datatype == kString) {
    metric.add_string(15, "text");
  } else {
    metric.add_uint64(datatype == kBoolean ? 14 : 11, 1'700'000'000'000);
  }
  return bytes;
}

Texts sparkplug_corpus() {
  const auto payload = [](unsigned topic, const std::string& metric) {
    std::string bytes = tagged(topic);
    protozero::pbf_writer message(bytes);
    message.add_uint64(1, 1'700'000'000'000);
    message.add_message(2, metric);
    message.add_uint64(3, 1);
    return bytes;
  };
  Texts corpus{join({"spBv1.0/STATE/h", tagged(4), tagged(5, R"({"online":true,"timestamp":1})")})};
  for (std::uint32_t datatype = 1; datatype <= 34; ++datatype) {
    const unsigned topic = datatype % 2 * 2;
    corpus.push_back(join({"", payload(topic, sparkplug_metric("m", datatype)),
                           payload(topic + 1, sparkplug_metric("", datatype))}));
  }
  const auto decoder =
      format::make_message_decoder(settings_of({{"format", Value::text("sparkplug")}}).value(), {});
  const std::string birth = payload(0, sparkplug_metric("m", 3)).substr(1);
  Arena arena;
  format::Decoded decoded;
  decoder->decode(Payloads{{"spBv1.0/g/NBIRTH/n", birth}}, arena, decoded);
  std::string state;
  ByteWriter out(state);
  decoder->save(out);
  corpus.push_back(join({state, payload(1, sparkplug_metric("", 3))}));
  return corpus;
}

const std::vector<Options>& record_options() {
  const Value csv = Value::text("csv");
  static const std::vector<Options> all{
      {{"format", Value::text("json")}},
      {{"format", csv}},
      {{"format", csv},
       {"delimiter", Value::text(";")},
       {"decimal", Value::text(",")},
       {"null", Value::text("NA")}},
      {{"format", csv}, {"header", Value::text("a,b,c")}, {"skip", Value::integer(1)}},
      {{"format", csv}, {"header", Value::boolean(false)}, {"encoding", Value::text("utf-16")}},
      {{"format", Value::text("text")}}};
  return all;
}

void read_capture(std::string_view bytes) {
  const MemoryFile file(bytes);
  const auto reader = format::CaptureReader::open(file.path());
  for (format::CaptureReader::Line line; reader && (*reader)->read(line).value_or(false);) {
    std::string again;
    if (line.message) format::append_captured(again, *line.message);
    if (line.message) check_json(std::string_view(again).substr(0, again.size() - 1));
  }
}

// JSON, CSV or text, by the first byte: as messages, as a file, and as a capture. The decoders learn
// shortcuts from the records that they have seen, which must change nothing.
bool run_records(std::string_view input) {
  const std::size_t choice = take_byte(input) % (record_options().size() + 1);
  if (choice == record_options().size()) return read_capture(input), true;
  const Options& options = record_options()[choice];
  Parts parts(input, 6);
  const Payloads messages = payloads_of(parts);
  std::vector<Field> fields = fields_named({"a", "B", "c"});
  fields.push_back({Field::Kind::Named, {{"o"}, {"a"}}, true});
  fields.push_back({Field::Kind::Named, {{"xs"}, {.index = -1}}, true});
  const Texts rows = decode_all(options, fields, messages);
  decode_all(options, fields_named({"*", "payload", "a"}), messages);
  check_same("a file's rows", read_all(options, fields, messages[0].bytes, false),
             read_all(options, fields, messages[0].bytes, true));
  return std::ranges::any_of(rows, is_row);
}

Texts record_corpus() {
  const std::string json(kUsualJson),
      other = R"({"a":-1e5,"b":12345678901234567890,"c":"\u00e9\n","s":"","xs":[],"o":{"a":NaN}})";
  std::string capture;
  format::append_captured(capture, {kDay, "a/b", "\xff binary", 1, true, "link", kHour});
  format::append_captured(capture, {kDay, "a/b", kUsualJson});
  return {tagged(0, join({json, json, other, "21.5", "ON"})),
          tagged(0, fmt::format("{0}\n{0}\r\n{0}\n{1}\n[1]\n", json, other)),
          tagged(0, fmt::format("[\n {},\n {}\n]", json, other)),
          tagged(1,
                 "\xef\xbb\xbf"
                 "a,b,c\r\n1,2.5,\"x,\"\"y\"\"\nz\"\r\n007,,true\r\n-3,1e3,\r\n"),
          tagged(1, "Logger 7\n\na\tb\tc\n1\t2,5\tx\n2\t1.234,5\ty\n"),
          tagged(2, join({"a;b;c\n1,5;NA;x\n", "c;a\n\"q\";2\n"})),
          tagged(3, "skipped\n1,2,3\n4,5\n"),
          tagged(4, std::string("\xff\xfe"
                                "1\0,\0x\0\n\0",
                                10)),
          tagged(5, "a line\nanother\xff\n"),
          tagged(6, capture)};
}

bool check_time(std::string_view text, std::string_view format) {
  if (!is_utf8(text) || !is_utf8(format) || (!format.empty() && !check_time_format(format))) return false;
  const TimeSpelling spelling{0, std::string(format), Zone::named("Europe/Berlin").value()};
  const Value value = Value::text(text);
  const std::optional<Timestamp> time = read_time(value, spelling);
  std::array<Value, 2> quickly;
  read_times(std::array{value, value}, spelling, quickly.data());
  for (const Value each : quickly)
    check_same("times", checked_text(each), checked_text(time ? Value::time(*time) : Value()));
  WEIR_CHECK(is_utf8(time ? doubt_time(value, spelling) : explain_unreadable_time(value, spelling)));
  if (!time) return false;
  WEIR_CHECK(read_time(Value::text(format_time(*time))) == time);
  std::string written;
  append_strftime(written, *time, format, spelling.zone);
  return true;
}

// One text for every small parser, and a time format. Whatever has a writer must be read back.
bool run_settings(std::string_view input) {
  Parts parts(input, 2);
  const std::string_view text = parts.take();
  int accepted = check_time(text, parts.take()) ? 1 : 0;
  const auto round_trip = [&](auto read, auto write) {
    const auto value = read(text);
    if (!value) return;
    ++accepted;
    const std::string written = write(*value);
    const auto again = read(written);
    check_same("texts", again ? write(*again) : "(refused)", written);
  };
  const auto appended = [](auto append) {
    return [append](const auto& value) {
      std::string out;
      append(out, value);
      return out;
    };
  };
  const auto unless_null = [](Value value) { return value.is_null() ? std::nullopt : std::optional(value); };
  Arena arena;
  round_trip(parse_duration, format_duration);
  round_trip(parse_size, format_size);
  round_trip(decode_base64, appended(append_base64));
  round_trip([&](auto in) { return unless_null(parse_interval(in)); }, appended(append_interval));
  round_trip([&](auto in) { return unless_null(parse_number(in)); }, appended(append_json));
  round_trip([&](std::string_view in) { return parse_json(in, arena); }, appended(append_json));
  round_trip([](auto in) { return net::parse_address(in); }, std::mem_fn(&net::Address::text));
  round_trip(access::PasswordHash::parse, std::mem_fn(&access::PasswordHash::text));
  round_trip(offload::parse_message,
             appended([](auto& out, auto message) { offload::append_message(message, out); }));
  if (const auto acl = access::Acl::parse(text))
    accepted += acl->permissions_for("u", "c").may_publish("a/u/c") ? 1 : 0;
  if (const auto answer = custom::parse_answer(text, 10, arena); answer && !answer->rows.empty())
    check_json(answer->rows);
  return accepted > 0 || access::Passwords::parse(text);
}

Texts settings_corpus() {
  const std::string hash = access::PasswordHash::of("secret", 1).text();
  std::string datagram;
  offload::append_message({offload::Message::Kind::Event, 1, 2, 3, 4, kDay, "body"}, datagram);
  return {"1h30m",
          "1.5 GiB",
          "-1 year 2 days 04:05:06.5",
          "-12.5e3",
          "V2Vpcg==",
          "[::1]:1883",
          hash,
          "# users\nu:" + hash,
          datagram,
          "user u\ntopic write a/+/#\ntopic deny a/b\npattern readwrite a/%u/%c\n",
          R"({"rows":[{"a":1}],"state":{"n":"\ud83d\ude00"},"protocol":1})",
          "2025-03-30T02:30:06.25+01:00",
          "1700000000123",
          "Tue, 11 Mar 2025 08:15:06 GMT",
          join({"11/03/25 08:15:06.250 PM Asia/Kolkata", "%d/%m/%y %I:%M:%S.%f %p %Z"}),
          join({"Tuesday 070 March 2025 +0100", "%A %j %B %Y %z"})};
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"filters", run_filters, filter_corpus},
          {"layouts", run_layouts, layout_corpus},
          {"line_protocol", run_line_protocol, line_protocol_corpus},
          {"sparkplug", run_sparkplug, sparkplug_corpus},
          {"records", run_records, record_corpus},
          {"settings", run_settings, settings_corpus}};
}

}  // namespace weir::fuzz
