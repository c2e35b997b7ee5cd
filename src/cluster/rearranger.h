#pragma once

#include <future>

#include "cluster/flowgraph.h"
#include "cluster/steering.h"
#include "cluster/task.h"

namespace weir::cluster {

// Decides whether an instance sends summaries, and whether its stage widens, narrows or moves.
class Rearranger {
 public:
  // The instance, at one of its reviews.
  struct Review {
    const InstanceSpec& spec;
    const Pace& pace;
    std::vector<InputStatus> inputs;
    std::uint64_t state_bytes = 0;
    double cores = 0;
    bool has_caught_up = false;
    Micros elapsed = 0;
    Timestamp now = 0;
  };

  explicit Rearranger(Context& context) : context_(context) {}

  void add_output(std::uint64_t bytes) { output_bytes_ += bytes; }
  void review(const Review& review, Task& task);
  // The stage's next layout, once its logs exist.
  std::optional<Layout> take_prepared();

  bool is_summarising() const { return summarising_; }
  const Advice& advice() const { return advice_; }

 private:
  Surroundings surroundings(const Review& review, std::uint64_t output_bytes) const;
  void review_summaries(const Review& review, Task& task);
  std::optional<Layout> choose_layout(const Review& review, const Task& task);
  bool have_siblings_begun(const InstanceSpec& spec) const;

  Context& context_;
  SummaryTrial summary_trial_;
  std::uint64_t output_bytes_ = 0, row_bytes_ = 0;
  bool summarising_ = false;
  Advice advice_;
  std::future<Result<Layout>> preparing_;
};

}  // namespace weir::cluster
