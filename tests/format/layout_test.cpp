#include <random>

#include "format/binary_records.h"
#include "format/reading.h"
#include "format/settings.h"

namespace weir::format {
namespace {

using namespace std::string_literals;

Options layout(std::string_view text) { return {{"layout", Value::text(text)}}; }

std::string error_of(const Options& options) {
  const auto settings = settings_of(options);
  return settings ? "accepted" : settings.error().message;
}

TEST(BinaryLayout, ReadsEachWidthSignAndOrder) {
  const auto read = [](const std::string& type, const std::string& bytes) {
    return decode_messages({bytes}, {"x"}, layout("x " + type)).at(0);
  };
  EXPECT_EQ(read("u8", "\xff"), "255");
  EXPECT_EQ(read("i8", "\xff"), "-1");
  EXPECT_EQ(read("u16", "\x01\x02"), "258");
  EXPECT_EQ(read("UINT16_LE", "\x01\x02"), "513");
  EXPECT_EQ(read("i24 le", "\x00\x00\x80"s), "-8388608");
  EXPECT_EQ(read("i64", "\x80\0\0\0\0\0\0\0"s), "-9223372036854775808");
  EXPECT_EQ(read("u64", "\x7f\xff\xff\xff\xff\xff\xff\xff"), "9223372036854775807");
  EXPECT_EQ(read("u64", "\x80\0\0\0\0\0\0\0"s), "null");
  EXPECT_EQ(read("f32", "\x41\xac\0\0"s), "21.5");
  EXPECT_EQ(read("f64le", "\0\0\0\0\0\0\xf8\xbf"s), "-1.5");
  EXPECT_EQ(read("f32", "\x7f\xc0\0\0"s), "null");
  EXPECT_EQ(read("u8 * 0.1", "\x03"), "0.3");
  EXPECT_EQ(read("u16*0.1-40", "\x01\x93"), "0.3");
  EXPECT_EQ(read("i8 / -16", "\xf8"), "0.5");
}

TEST(BinaryLayout, RejectsShortMessagesAndIgnoresWhatFollows) {
  const Options options = layout("little endian\r\n a: u16;\n skip 1, B u16be,");
  const Lines messages = {"\x01\x00?\x00\x02"s, "\x01\x00?\x00"s, "", "\x03\x00?\x00\x04tail"s};
  EXPECT_THAT(decode_messages(messages, {"a", "b"}, options),
              ElementsAre("1,2", "!1 too short: the layout needs 5 bytes, and this has 4",
                          StartsWith("!2 too short"), "3,4"));
  EXPECT_THAT(decode_messages({"\x01\x00?\x00\x02"s}, {"*", "payload"}, options),
              ElementsAre(R"({"a":1,"B":2},b"AQA/AAI=")"));
}

TEST(BinaryLayout, AFileIsRecordsBackToBack) {
  std::mt19937 random(1);
  std::string bytes;
  Lines expected;
  for (int i = 0; i < 50'000; ++i) {  // More than one block.
    const unsigned number = random() % (1U << 24);
    bytes += {static_cast<char>(number >> 16), static_cast<char>(number >> 8), static_cast<char>(number)};
    expected.push_back(std::to_string(number));
  }
  expected.emplace_back("!50001 too short: the layout needs 3 bytes, and this has 1");
  EXPECT_EQ(read_file("records.bin", bytes + "x", {"n"}, layout("n u24")), expected);
}

TEST(BinaryLayout, MistakesAreNamed) {
  EXPECT_THAT(error_of(layout("a u8, b u12")), HasSubstr("at 'b u12': unknown type 'u12'"));
  EXPECT_THAT(error_of(layout("a f16")), HasSubstr("unknown type"));
  EXPECT_THAT(error_of(layout("a u8, A u8")), HasSubstr("two fields have this name"));
  EXPECT_THAT(error_of(layout("a u8 b u8")), HasSubstr("is a comma missing?"));
  EXPECT_THAT(error_of(layout("a u8 * 0")), HasSubstr("other than 0"));
  EXPECT_THAT(error_of(layout("a u8 / inf")), HasSubstr("other than 0"));
  EXPECT_THAT(error_of(layout("u8")), HasSubstr("a name and then a type"));
  EXPECT_THAT(error_of(layout("skip -1, a u8")), HasSubstr("number of bytes"));
  EXPECT_THAT(error_of(layout("skip 65507, a u8")), HasSubstr("at most 65507 bytes"));
  EXPECT_THAT(error_of(layout(" ")), HasSubstr("no field"));
  EXPECT_EQ(error_of({{"format", Value::text("json")}, {"layout", Value::text("a u8")}}),
            "the format json has no option layout");

  const Result<void> checked = check_fields(**settings_of(layout("temp u8")), fields_named({"tmep"}));
  ASSERT_FALSE(checked);
  EXPECT_EQ(checked.error().message, "the layout has no field 'tmep'");
  EXPECT_EQ(checked.error().hint, "did you mean 'temp'?");
}

}  // namespace
}  // namespace weir::format
