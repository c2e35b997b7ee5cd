#pragma once

#include "cluster/context.h"
#include "cluster/inputs.h"
#include "cluster/pace.h"
#include "cluster/status.h"

namespace weir::cluster {

// The rates at which a consumer reads its logs.
class InputRates {
 public:
  void review(const Inputs& inputs, Micros elapsed);
  std::vector<InputStatus> status(const Inputs& inputs) const;

 private:
  struct Rate {
    std::uint64_t bytes = 0;
    double per_second = 0;
  };
  std::map<std::string, Rate> rates_;
};

// With one more instance, on a core node that has none; nothing if there is no such node.
std::optional<Layout> widened(const Layout& layout, std::span<const mesh::Member> members);
Layout narrowed(const Layout& layout);
// Nothing if that node is not there to take it.
std::optional<Layout> moved(const Layout& layout, const Advice& advice,
                            std::span<const mesh::Member> members);

// With few rows to a key, summaries are larger than the rows. Then rows are sent for a while instead.
class SummaryTrial {
 public:
  // At each review, with the bytes since the last. Whether summaries may be sent.
  bool review(bool summarising, std::uint64_t row_bytes, std::uint64_t sent_bytes);

 private:
  int reviews_ = 0, resting_ = 0;
  std::uint64_t row_bytes_ = 0, sent_bytes_ = 0;
};

}  // namespace weir::cluster
