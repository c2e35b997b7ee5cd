#pragma once

#include <deque>

#include "fabric/routing/flow_table.h"
#include "fabric/wire/messages.h"

namespace weir::fabric {

// A node's side of its talk with the controller: it asks for the prefixes that the node wants, and knows
// which of them the switches have.
class Registration {
 public:
  // Switches, Open vSwitch too, confirm a flow a little before every packet follows it.
  static constexpr Micros kSettleTime = 200 * kMillisecond;
  // A prefix stays in the switches until the other nodes must have heard that it is withdrawn.
  static constexpr Micros kLingerTime = 3 * kSecond;
  static constexpr Micros kRetryTime = 250 * kMillisecond;

  // The prefixes are coarsened to `budget`.
  Registration(std::string node, bool advertises, std::size_t budget);

  // Each add is undone by one remove.
  void add(Prefix prefix) { wanted_.add(prefix, 0); }
  void remove(Prefix prefix) { wanted_.remove(prefix, 0); }

  void on_standing(const Standing& standing, const Opened& datagram, Instant now);
  // Gives what to send now, if anything.
  std::optional<Request> advance(const Traffic& traffic, Instant now);
  Instant deadline() const;

  // Nothing while the node has no place on the trees, or they are moving.
  std::optional<std::uint64_t> epoch() const { return open_ ? std::optional(epoch_) : std::nullopt; }
  // Whether the switches would forward this node's events.
  bool may_publish() const { return advertises_ && open_ && settled_; }
  std::size_t trees() const { return trees_; }
  // Those that are wanted and installed, in order.
  std::vector<Prefix> active() const;
  // Whether some are wanted and not yet active.
  bool is_behind() const;
  // Whether active() or epoch() may have changed since this was last asked.
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  struct Told {
    std::uint64_t serial = 0;
    Instant unwanted_since = kNever;
  };

  void start_afresh(std::uint64_t ticket);
  void note_changes(Instant now);
  void fill(Request& request, Instant now);
  bool can_add() const { return !to_add_.empty() && told_.size() < kMaxPrefixesOfNode; }

  std::string node_;
  bool advertises_;
  std::size_t budget_;
  FlowTable wanted_;
  std::set<Prefix> to_add_;
  std::map<Prefix, Told> told_;
  std::deque<std::pair<Instant, Prefix>> unwanted_;

  std::uint64_t ticket_ = 0;
  std::uint64_t serial_ = 0;
  std::optional<Request> unanswered_;
  Instant next_send_ = kLongAgo;
  std::pair<StreamId, std::uint64_t> last_standing_;

  std::uint64_t last_added_ = 0;  // Serials.
  std::uint64_t confirmed_ = 0;
  std::uint64_t installed_ = 0;
  std::deque<std::pair<Instant, std::uint64_t>> settling_;
  bool open_ = false;
  bool settled_ = false;
  Instant settles_at_ = kNever;
  std::uint64_t epoch_ = 0;
  std::size_t trees_ = 1;
  bool changed_ = true;
};

}  // namespace weir::fabric
