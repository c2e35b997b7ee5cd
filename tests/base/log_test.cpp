#include "base/log.h"

#include <gtest/gtest.h>

#include "base/metrics.h"

namespace weir {
namespace {

TEST(Log, EscapesControlCharactersAndKeepsOtherText) {
  EXPECT_EQ(log::escape("a\n\x1b[2J\xc2\x9b\xc2\xb0"), "a\\x0a\\x1b[2J\\x9b\xc2\xb0");
}

TEST(Log, AFloodIsCutOffAndCounted) {
  log::RateLimit limit;
  int admitted = 0;
  for (int i = 0; i < 100; ++i) admitted += limit.admit(i) ? 1 : 0;
  EXPECT_EQ(admitted, log::RateLimit::kBurst);
  EXPECT_TRUE(limit.admit(log::RateLimit::kPeriod));
  EXPECT_EQ(limit.take_suppressed(), 100U - admitted);
}

TEST(Metrics, LabelValuesCannotEscapeTheirQuotes) {
  MetricsWriter out;
  out.family("rows_total", "counter", "Rows.");
  out.sample(3, {{"rule", "a\"\n\\"}, {"kind", "late"}});
  EXPECT_EQ(out.text(),
            "# HELP rows_total Rows.\n# TYPE rows_total counter\n"
            "rows_total{rule=\"a\\\"\\n\\\\\",kind=\"late\"} 3\n");
}

}  // namespace
}  // namespace weir
