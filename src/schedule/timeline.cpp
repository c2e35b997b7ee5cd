#include "schedule/timeline.h"

#include <algorithm>

#include "base/check.h"

namespace weir::schedule {
namespace {

// SplitMix64's finaliser: consecutive numbers get unrelated heights, which keeps the tree shallow.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

// A treap, in which each node sums up its subtree.
struct Timeline::Node {
  static Nanos work_of(const Tree& tree) { return tree ? tree->work : 0; }
  static Nanos latest_start_of(const Tree& tree) { return tree ? tree->latest_start : kNever; }

  // Of this task and those to its right.
  Nanos latest_start_from_here() const { return std::min(task.deadline, latest_start_of(right)) - task.cost; }

  void sum_up() {
    work = work_of(left) + task.cost + work_of(right);
    latest_start = std::min(latest_start_of(left), latest_start_from_here() - work_of(left));
  }

  Place place;
  Task task;
  std::uint64_t height = 0;
  Nanos work = 0;
  Nanos latest_start = 0;
  Tree left;
  Tree right;
};

Timeline::Timeline() = default;
Timeline::Timeline(Timeline&&) noexcept = default;
Timeline::~Timeline() = default;

Nanos Timeline::work() const { return Node::work_of(root_); }

Timeline::Gap Timeline::gap_at(Place place) const {
  Gap gap;
  for (const Node* node = root_.get(); node != nullptr;) {
    if (node->place < place) {
      gap.work_before += Node::work_of(node->left) + node->task.cost;
      node = node->right.get();
    } else {
      const Nanos work = node->task.cost + Node::work_of(node->right);
      gap.latest_start = std::min(node->latest_start_from_here(), gap.latest_start - work);
      node = node->left.get();
    }
  }
  return gap;
}

void Timeline::insert(Place place, const Task& task) {
  auto node = std::make_unique<Node>(Node{place, task, scramble(place.second)});
  node->sum_up();
  auto [before, after] = split(std::move(root_), place);
  root_ = join(join(std::move(before), std::move(node)), std::move(after));
}

Task Timeline::remove(Place place) { return remove_from(root_, place); }

Task Timeline::pop() {
  WEIR_CHECK(!empty());
  const Node* first = root_.get();
  while (first->left) first = first->left.get();
  return remove(first->place);
}

Task Timeline::remove_from(Tree& tree, Place place) {
  WEIR_CHECK(tree != nullptr);
  if (tree->place == place) {
    const Task task = tree->task;
    tree = join(std::move(tree->left), std::move(tree->right));
    return task;
  }
  const Task task = remove_from(place < tree->place ? tree->left : tree->right, place);
  tree->sum_up();
  return task;
}

std::pair<Timeline::Tree, Timeline::Tree> Timeline::split(Tree tree, Place place) {
  if (!tree) return {};
  const bool root_is_before = tree->place < place;
  Tree& child = root_is_before ? tree->right : tree->left;
  auto [before, after] = split(std::move(child), place);
  Tree& root_side = root_is_before ? before : after;
  child = std::move(root_side);
  tree->sum_up();
  root_side = std::move(tree);
  return {std::move(before), std::move(after)};
}

Timeline::Tree Timeline::join(Tree left, Tree right) {
  if (!left) return right;
  if (!right) return left;
  if (left->height > right->height) {
    left->right = join(std::move(left->right), std::move(right));
    left->sum_up();
    return left;
  }
  right->left = join(std::move(left), std::move(right->left));
  right->sum_up();
  return right;
}

}  // namespace weir::schedule
