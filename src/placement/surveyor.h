#pragma once

#include <random>

#include "placement/overlay.h"
#include "placement/sample_filter.h"

namespace weir::placement {

inline constexpr std::size_t kMaxNeighbours = 32;

// Keeps one node's Vivaldi coordinates. It measures only its neighbours: some met by chance, which fix its
// place in the whole, and some near by, which fix the detail and let routing converge. A neighbour is
// replaced only when it falls silent.
class Surveyor {
 public:
  Surveyor(NodeId id, std::uint32_t seed);

  // Takes a new neighbour if there is room, measures one round trip, and moves.
  void step(Overlay& overlay);
  // Those who measure this node are contacts too, so that routing reaches a node that joined late.
  void on_ping(const Peer& caller);
  void set_load(double load) { self_.load = static_cast<float>(load); }

  const Peer& self() const { return self_; }
  View view() const;
  // Whether every neighbour has been measured often enough for the coordinates to have converged.
  bool settled() const;
  // Whether some link's last sample was far from its filtered round trip.
  bool doubts() const;

 private:
  struct Neighbour {
    Peer peer;
    SampleFilter round_trip;
    int silences = 0;
  };
  bool is_new(NodeId node) const;
  std::optional<NodeId> recruit(Overlay& overlay);
  std::optional<NodeId> nearest_stranger(Overlay& overlay) const;
  void measure(std::size_t index, Overlay& overlay);
  void move();

  Peer self_;
  std::vector<Neighbour> neighbours_;
  std::vector<Peer> callers_;    // The most recent last.
  std::vector<NodeId> unheard_;  // Lately tried in vain.
  std::uint64_t steps_ = 0;
  std::size_t next_ = 0;
  std::minstd_rand random_;
};

}  // namespace weir::placement
