#pragma once

#include <utility>

#include "fabric/routing/trees.h"

namespace weir::fabric {

// The links that probes have shown. One counts once a probe has crossed it each way. A port that hears
// several others is on some ordinary network, which would copy events to them all, and is no link while it
// hears any.
class Topology {
 public:
  static constexpr std::uint64_t kSilentRounds = 5;

  void add_switch(SwitchId id);
  void remove_switch(SwitchId id);
  // Returns whether it is the first that `to` hears.
  bool saw_probe(Place from, Place to, std::uint64_t round);
  void port_down(Place place);
  // Forgets links that no probe has crossed for kSilentRounds.
  void expire(std::uint64_t round);

  bool leads_to_a_switch(Place place) const { return heard_.at(place.at).contains(place.port); }
  Graph graph() const;
  bool take_changed() { return std::exchange(changed_, false); }

 private:
  struct Heard {
    Place from;
    std::uint64_t round = 0;
    bool shared = false;
  };

  bool is_link(Place place) const;
  template <typename Gone>
  void forget_probes(Gone gone);

  std::map<SwitchId, std::map<Port, Heard>> heard_;
  bool changed_ = false;
};

}  // namespace weir::fabric
