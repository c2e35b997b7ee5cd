#pragma once

#include <memory>
#include <utility>

#include "schedule/task.h"

namespace weir::schedule {

// One core's tasks in the order that they will run. Every operation takes logarithmic time.
class Timeline {
 public:
  using Place = std::pair<Nanos, std::uint64_t>;  // Tasks run in ascending order of it; no two share one.

  struct Gap {
    Nanos work_before = 0;
    // The latest that the tasks after the gap can begin, for all of them to meet their deadlines.
    Nanos latest_start = kNever;
  };

  Timeline();
  Timeline(Timeline&&) noexcept;
  ~Timeline();

  bool empty() const { return root_ == nullptr; }
  Nanos work() const;
  Gap gap_at(Place place) const;

  void insert(Place place, const Task& task);
  Task remove(Place place);
  Task pop();

 private:
  struct Node;
  using Tree = std::unique_ptr<Node>;

  static std::pair<Tree, Tree> split(Tree tree, Place place);
  static Tree join(Tree left, Tree right);
  static Task remove_from(Tree& tree, Place place);

  Tree root_;
};

}  // namespace weir::schedule
