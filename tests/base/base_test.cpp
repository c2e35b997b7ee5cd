#include <gtest/gtest.h>

#include <vector>

#include "base/bytes.h"
#include "base/text.h"
#include "base/time.h"

namespace weir {
namespace {

TEST(Duration, ReadsSymbolsWordsAndSums) {
  EXPECT_EQ(parse_duration("250ms"), 250'000);
  EXPECT_EQ(parse_duration("1.5s"), 1'500'000);
  EXPECT_EQ(parse_duration("1h30m"), 5'400'000'000);
  EXPECT_EQ(parse_duration(" 10 Minutes "), 600'000'000);
  EXPECT_EQ(format_duration(90'000'000), "90s");
}

TEST(Duration, RefusesWhatIsNotOne) {
  for (const char* text : {"", "10", "s", "-1s", "1 fortnight", "nans", "infs", "99999999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(NearestName, FindsSlipsAndAbbreviationsOnly) {
  const std::vector<std::string> names = {"median", "temperature", "max"};
  EXPECT_EQ(nearest_name("medien", names), "median");
  EXPECT_EQ(nearest_name("mxa", names), "max");
  EXPECT_EQ(nearest_name("temp", names), "temperature");
  EXPECT_EQ(nearest_name("pressure", names), "");
}

TEST(Bytes, ReadBackWhatWasWrittenAndNoticeEveryTruncation) {
  std::string stored;
  ByteWriter writer(stored);
  writer.varint(300);
  writer.text("pump");
  writer.fixed(-2.5);
  for (std::size_t size = 0; size <= stored.size(); ++size) {
    ByteReader reader(std::string_view(stored).substr(0, size));
    const bool same = reader.varint() == 300 && reader.text() == "pump" && reader.fixed<double>() == -2.5;
    EXPECT_EQ(same, size == stored.size());
    EXPECT_EQ(reader.ok(), size == stored.size());
  }
}

}  // namespace
}  // namespace weir
