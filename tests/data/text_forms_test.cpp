#include <gmock/gmock.h>

#include <charconv>
#include <ctime>
#include <random>

#include "data/encoding.h"
#include "data/json.h"
#include "data/time_text.h"

namespace weir {
namespace {

using testing::HasSubstr;

std::string json_of(Value value) {
  std::string out;
  append_json(out, value);
  return out;
}

std::string reread(std::string_view text) {
  Arena arena;
  const std::optional<Value> value = parse_json(text, arena);
  return value ? json_of(*value) : "invalid";
}

std::string time_of(Value value, const TimeSpelling& spelling = {}) {
  const std::optional<Timestamp> time = read_time(value, spelling);
  return time ? format_time(*time) : "unreadable";
}
std::string time_of(std::string_view text, const TimeSpelling& spelling = {}) {
  return time_of(Value::text(text), spelling);
}

TEST(Json, ScalarsKeepTheirKindAndPrecision) {
  EXPECT_EQ(reread(" 9223372036854775807 "), "9223372036854775807");
  EXPECT_EQ(reread("-9223372036854775808"), "-9223372036854775808");
  EXPECT_EQ(reread("100000000000000000000"), "1e+20");
  EXPECT_EQ(reread("95.0"), "95.0");
  EXPECT_EQ(reread("1e5"), "100000.0");
  EXPECT_EQ(reread("1e999"), "null");
  EXPECT_EQ(reread(R"("\u00e9\ud83d\ude00\n\u0001\"")"), R"("é😀\n\u0001\"")");
}

TEST(Json, FloatsHaveTheFewestDigitsThatReadBack) {
  std::mt19937_64 random(2);
  for (int i = 0; i < 20'000; ++i) {
    const auto digits = static_cast<double>(static_cast<std::int64_t>(random()) >> (14 + random() % 50));
    const double number = digits / std::pow(10, random() % 5);
    char shortest[64];
    std::string expected(shortest,
                         std::to_chars(shortest, std::end(shortest), number, std::chars_format::fixed).ptr);
    if (expected.find('.') == std::string::npos) expected += ".0";
    ASSERT_EQ(json_of(Value::real(number)), expected);
  }
}

TEST(Json, RefusesWhatIsNotJson) {
  for (const char* text :
       {"", "ON", "nan", "007", "1 2", "{\"x\":tru}", "{\"x\":1,}", "[1 2]", "\"\xff\"", "{}x"}) {
    EXPECT_EQ(reread(text), "invalid") << text;
  }
}

TEST(Json, NonFiniteNumbersInAContainerAreNull) {
  EXPECT_EQ(reread(R"({"a":NaN,"b":[-Infinity,1e999],"c":"NaN"})"),
            R"({"a":null,"b":[null,null],"c":"NaN"})");
}

TEST(Json, ContainersAreHeldOnOneLine) {
  EXPECT_EQ(reread("{\r\n \"a b\": [1,\n 2]\n}"), R"({"a b":[1,2]})");
}

TEST(Json, DepthIsLimited) {
  const auto nested = [](int depth) { return std::string(depth, '[') + "1" + std::string(depth, ']'); };
  EXPECT_EQ(reread(nested(kMaxJsonDepth)), nested(kMaxJsonDepth));
  EXPECT_EQ(reread(nested(kMaxJsonDepth + 1)), "invalid");
  EXPECT_THAT(explain_invalid_json(nested(100'000)), HasSubstr("64 deep"));
}

TEST(Json, StepsPreferTheExactNameAndCountFromEitherEnd) {
  Arena arena;
  const Value object =
      Value::json(R"({"Temp": 1, "t\u0065mp": 2, "s": "]\"}", "List": [ 1, {"a":[2]}, null ]})");
  EXPECT_EQ(json_step(object, {"temp"}, arena).as_int(), 2);
  EXPECT_EQ(json_step(object, {"TEMP"}, arena).as_int(), 1);
  EXPECT_TRUE(json_step(object, {"TEMP", true}, arena).is_missing());
  const Value list = json_step(object, {"list"}, arena);
  EXPECT_EQ(json_of(json_step(list, {.index = -2}, arena)), R"({"a":[2]})");
  EXPECT_FALSE(json_step(list, {.index = 2}, arena).is_missing());
  EXPECT_TRUE(json_step(list, {.index = 3}, arena).is_missing());
  EXPECT_TRUE(json_step(list, {.index = -4}, arena).is_missing());
}

TEST(Encoding, Base64AndPrintableText) {
  EXPECT_EQ(json_of(Value::bytes("fooba")), "\"Zm9vYmE=\"");  // RFC 4648, section 10.
  EXPECT_EQ(decode_base64("Zm9vYg=="), "foob");
  EXPECT_EQ(decode_base64("Zm9v!"), std::nullopt);
  EXPECT_EQ(excerpt("é\x1b[2J\n\xff\xc2\x9b"), "é\\x1b[2J\\n\\xff\\xc2\\x9b");
  EXPECT_EQ(excerpt("aéé", 4), "aé...");
}

TEST(Time, UsualSpellings) {
  for (const char* text : {"2025-03-11T08:15:00Z",
                           "2025-03-11 08:15",
                           "2025/03/11 8:15",
                           "2025.3.11 08:15:00",
                           "11 Mar 2025 08:15",
                           "March 11, 2025 8:15 AM",
                           "11-Mar-2025 08:15:00",
                           "Tue, 11 Mar 2025 09:15:00 +0100",
                           "20250311T081500Z",
                           "2025-03-11T09:15:00.000000Z+0100",
                           "2025-03-11 08:15:00 UTC",
                           "2025-03-11T02:45:00,0-05:30",
                           "Tue Mar 11 08:15:00 2025",
                           "11/Mar/2025:08:15:00 +0000",
                           "2025-03-11 09:15:00 +0100 CET",
                           "1741680900",
                           "Tue Mar 11 2025 09:15:00 GMT+0100 (Central European Time)",
                           " 1741680900000 ",
                           "20250311081500",
                           "11th March 2025 at 8:15am",
                           "11-Mar-25 8:15"}) {
    EXPECT_EQ(time_of(text), "2025-03-11T08:15:00Z") << text;
  }
  EXPECT_EQ(time_of("2025-03-11 12:05 AM"), "2025-03-11T00:05:00Z");
  EXPECT_EQ(time_of("2025-03-11T08:15:06.123456789Z"), "2025-03-11T08:15:06.123456Z");
  EXPECT_EQ(time_of("25/03/2025"), "2025-03-25T00:00:00Z");
  EXPECT_EQ(time_of("3/25/2025 1:00 PM"), "2025-03-25T13:00:00Z");
}

TEST(Time, RefusesWhatIsImpossibleOrUnclear) {
  for (const char* text : {"", "2025-02-29", "2025-03-11T25:00:00", "03/04/2025", "04.04.2025", "25/03/11",
                           "nan", "2025-03-11 08:15 CST", "2025-03-11T08:15:00Zz1", "Mar 11 08:15:06"}) {
    EXPECT_EQ(time_of(text), "unreadable") << text;
  }
  EXPECT_THAT(explain_unreadable_time(Value::text("03/04/2025 08:00"), {}),
              HasSubstr("time_format => '%d/%m/%Y %H:%M'"));
}

TEST(Time, EpochNumbersGoByMagnitudeOrUnit) {
  for (const Value value : {Value::real(1741680906.25), Value::integer(1741680906250),
                            Value::integer(1741680906250000), Value::integer(1741680906250000999)}) {
    EXPECT_EQ(time_of(value), "2025-03-11T08:15:06.25Z");
  }
  EXPECT_EQ(time_of(Value::integer(-1500), {.unit_ns = 1'000'000}), "1969-12-31T23:59:58.5Z");
  EXPECT_EQ(time_of(Value::integer(INT64_MAX), {.unit_ns = 1'000'000'000}), "unreadable");
  EXPECT_EQ(time_of(Value::integer(20250311), {.format = "%Y%m%d"}), "2025-03-11T00:00:00Z");
}

TEST(Time, ManyAreReadAsEachAlone) {
  std::vector<Value> values = {Value(), Value::text("2025-03-11"), Value::real(1741680906.5)};
  for (std::int64_t power = 1; power < 1'000'000'000'000'000'000; power *= 10) {
    for (const std::int64_t count : {power - 1, power, -power}) values.push_back(Value::integer(count));
  }
  for (const Micros unit_ns : {0, 1000, 1'000'000, 1'000'000'000}) {
    std::vector<Value> times(values.size());
    read_times(values, {.unit_ns = unit_ns}, times.data());
    for (std::size_t i = 0; i < values.size(); ++i) {
      EXPECT_EQ(time_of(times[i]), time_of(values[i], {.unit_ns = unit_ns}));
    }
  }
}

TEST(Time, NumbersThatLookLikeDatesAreDoubted) {
  EXPECT_THAT(doubt_time(Value::real(45727.25), {}), HasSubstr("spreadsheet"));
  EXPECT_THAT(doubt_time(Value::integer(20250311), {}), HasSubstr("%Y%m%d"));
  EXPECT_EQ(doubt_time(Value::integer(1741680906), {}), "");
  EXPECT_EQ(doubt_time(Value::integer(45727), {.unit_ns = 1'000'000'000}), "");
}

TEST(Time, ZonesFollowClockChanges) {
  const TimeSpelling berlin{.zone = *Zone::named("Europe/Berlin")};
  EXPECT_EQ(time_of("2040-07-01 12:00:00", berlin), "2040-07-01T10:00:00Z");
  EXPECT_EQ(time_of("2025-03-30 02:30:00", berlin), "2025-03-30T01:00:00Z");
  EXPECT_EQ(time_of("2025-10-26 02:30:00.5", berlin), "2025-10-26T00:30:00.5Z");
  EXPECT_EQ(time_of("2025-07-01 12:00:00Z", berlin), "2025-07-01T12:00:00Z");
  EXPECT_EQ(Zone::named("-03:30")->to_local(0), -210 * kMinute);
  EXPECT_FALSE(Zone::named("Europe/Bern"));
  EXPECT_FALSE(Zone::named("../zoneinfo/UTC"));
}

TEST(Time, FormatsAgreeWithTheCLibraryAndReadBack) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto seconds = static_cast<std::time_t>(random() % 8'000'000'000) - 2'000'000'000;
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    for (const char* format : {"%a %d %b %Y %I:%M:%S %p", "%G-W%V-%u %T", "%Y %U %w %T", "%Y %W %A %T",
                               "%Y %j %T", "%B %-d %Y %-H.%M.%S %%", "%Y-%m-%dT%H:%M:%SZ"}) {
      char expected[64];
      std::strftime(expected, sizeof expected, format, &parts);
      std::string written;
      append_strftime(written, seconds * kSecond, format);
      ASSERT_EQ(written, expected);
      ASSERT_EQ(read_time(Value::text(written), {.format = format}), seconds * kSecond) << written;
    }
    const Timestamp time = seconds * kSecond + static_cast<Micros>(random() % kSecond);
    ASSERT_EQ(read_time(Value::text(format_time(time))), time);
  }
  EXPECT_FALSE(check_time_format("%Y-%Q"));
  EXPECT_FALSE(check_time_format("%Y%"));
}

}  // namespace
}  // namespace weir
