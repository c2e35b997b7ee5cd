#include "base/svg_chart.h"

#include <gmock/gmock.h>

#include <cmath>

namespace weir {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(SvgChart, SpansThePanelAndKeepsTextAsText) {
  const ChartPanel panels[] = {{"y", {{"<b>&", {{0, 0}, {10, 100}}}}}};
  const std::string svg = svg_chart("title", "x", panels);
  EXPECT_THAT(svg, HasSubstr("M70.0 214.0h0L760.0 44.0"));
  EXPECT_THAT(svg, HasSubstr(">&lt;b&gt;&amp;<"));
}

TEST(SvgChart, LeavesGapsForWhatCannotBeDrawn) {
  const ChartPanel panels[] = {{"y", {{"a", {{0, 1}, {1, 0}, {2, NAN}, {3, 10}}}}, true}, {"empty", {}}};
  const std::string svg = svg_chart("title", "x", panels);
  EXPECT_THAT(svg, HasSubstr("M70.0 214.0h0M760.0 44.0h0"));
  EXPECT_THAT(svg, Not(HasSubstr("nan")));
}

}  // namespace
}  // namespace weir
