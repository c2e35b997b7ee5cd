#pragma once

#include <map>
#include <string>

#include "mesh/network.h"

namespace weir::mesh {

// Which nodes have fallen silent. Silence counts only while there are signs that this node is in touch with
// the cluster, so one that was paused or cut off blames nobody.
class Liveness {
 public:
  static constexpr Micros kSilence = 3500 * kMillisecond;
  static constexpr Micros kLongestGap = 2500 * kMillisecond;  // Between signs.

  struct Verdict {
    Member::State state = Member::State::kUp;
    Instant silent_since = kNever;
  };

  // Such as another node's heartbeat, or a write that a majority took.
  void on_sign(Instant now) {
    if (now - last_sign_ > kLongestGap) in_touch_since_ = now;
    last_sign_ = now;
  }
  bool in_touch(Instant now) const { return now - last_sign_ <= kSilence; }

  // These two return whether the verdict changed.
  bool on_heartbeat(const std::string& name, Instant now) {
    on_sign(now);
    Node& node = nodes_[name];
    node.heard = now;
    return std::exchange(node.verdict, {}).state != Member::State::kUp;
  }
  // What its NATS server showed. It is ignored if the node has been heard meanwhile.
  bool on_probed(const std::string& name, Member::State state, Instant now) {
    if (!is_silent(name, now)) return false;
    Node& node = nodes_[name];
    return std::exchange(node.verdict, {state, node.heard}).state != state;
  }

  // The first mention of a node starts its clock.
  bool is_silent(const std::string& name, Instant now) {
    const Node& node = nodes_.try_emplace(name, Node{now}).first->second;
    return node.verdict.state != Member::State::kUp ||
           last_sign_ - std::max(node.heard, in_touch_since_) > kSilence;
  }
  Verdict verdict(const std::string& name) const {
    const auto found = nodes_.find(name);
    return found == nodes_.end() ? Verdict() : found->second.verdict;
  }

 private:
  struct Node {
    Instant heard = 0;
    Verdict verdict;
  };

  std::map<std::string, Node> nodes_;
  Instant last_sign_ = kLongAgo / 2;
  Instant in_touch_since_ = 0;
};

}  // namespace weir::mesh
