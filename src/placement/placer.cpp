#include "placement/placer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "placement/routing.h"
#include "placement/shortlist.h"

namespace weir::placement {
namespace {

constexpr std::size_t kHops = 12;
constexpr std::size_t kMostReuseProbes = 4;

class Search {
 public:
  Search(const Demand& demand, Overlay& overlay) : demand_(demand), overlay_(overlay), route_(overlay) {}

  std::optional<Choice> run(std::size_t probes) {
    if (!tie_springs()) return std::nullopt;
    const View* host = demand_.host ? route_.visit(*demand_.host) : nullptr;
    route_.approach(relax(springs_), kHops);
    Shortlist shortlist(springs_, views_, route_.found());

    if (host) choice_.present = probe(host->self, shortlist);
    for (const Peer& peer : equal_operators()) {
      if (choice_.probes < probes && peer.id != demand_.host) probe(peer, shortlist);
    }
    while (choice_.probes < probes) {
      const std::optional<Peer> next = shortlist.take_next();
      if (!next) break;
      if (!probe(*next, shortlist)) fall_back_on_ends(shortlist, probes);
    }
    if (!best_) return std::nullopt;
    if (host) choice_.move_round_trip = predicted_round_trip(host->self, *best_);
    return choice_;
  }

 private:
  bool tie_springs() {
    std::map<NodeId, std::pair<double, double>> rates;
    for (const Flow& flow : demand_.inputs) rates[flow.node].first += flow.rate;
    for (const Flow& flow : demand_.outputs) rates[flow.node].second += flow.rate;
    for (const auto& [node, rate] : rates) {
      const View* view = route_.visit(node);
      if (!view) return false;
      ends_.push_back(node);
      views_.push_back(view);
      springs_.push_back({view->self, rate.first + rate.second});
      output_springs_.push_back({view->self, rate.second});
      choice_.rate += springs_.back().rate;
    }
    return !springs_.empty();
  }

  std::vector<Peer> equal_operators() {
    std::vector<Peer> peers;
    for (const NodeId node : demand_.equals) {
      if (const View* view = route_.visit(node)) peers.push_back(view->self);
    }
    std::ranges::sort(peers, {}, [&](const Peer& peer) { return predicted_usage(output_springs_, peer); });
    peers.resize(std::min(peers.size(), kMostReuseProbes));
    return peers;
  }

  // Links may be missing for a whole site, which would use up the probes. So one end is made sure of.
  void fall_back_on_ends(Shortlist& shortlist, std::size_t probes) {
    if (std::exchange(fell_back_, true)) return;
    std::vector<Spring> ends = springs_;
    std::ranges::sort(ends, {}, [&](const Spring& one) { return predicted_usage(springs_, one.end); });
    for (const Spring& spring : ends) {
      const auto known = reaches_all_.find(spring.end.id);
      if (choice_.probes == probes) return;
      if (known == reaches_all_.end() ? probe(spring.end, shortlist).has_value() : known->second) return;
    }
  }

  static double usage_of(std::span<const Spring> springs, std::span<const double> round_trips) {
    double usage = 0;
    for (std::size_t i = 0; i < springs.size(); ++i) usage += springs[i].rate * round_trips[i];
    return usage;
  }

  std::optional<Offer> probe(const Peer& peer, Shortlist& shortlist) {
    ++choice_.probes;
    shortlist.strike(peer.id);
    const std::optional<std::vector<double>> round_trips = overlay_.probe(peer.id, ends_);
    reaches_all_[peer.id] = round_trips.has_value();
    if (!round_trips) return std::nullopt;
    shortlist.on_probed(peer, usage_of(springs_, *round_trips));

    const bool reuses = std::ranges::count(demand_.equals, peer.id) > 0;
    const std::vector<Spring>& springs = reuses ? output_springs_ : springs_;
    Offer offer{peer.id, usage_of(springs, *round_trips), predicted_usage(springs, peer), 0, reuses};
    const double added = peer.id == demand_.host ? -demand_.shed : demand_.shed + demand_.load;
    const double load = std::min(1.0, peer.load + added);
    // Sharing saves work too, so it wins a near tie.
    offer.cost = offer.usage + choice_.rate * (reuses ? -kLeastShortening : load_distance(load));
    if (!best_ || offer.cost < choice_.best.cost) {
      best_ = peer;
      choice_.best = offer;
    }
    return offer;
  }

  const Demand& demand_;
  Overlay& overlay_;
  Route route_;
  // These four have an item for each end.
  std::vector<NodeId> ends_;
  std::vector<const View*> views_;
  std::vector<Spring> springs_, output_springs_;
  std::map<NodeId, bool> reaches_all_;  // Of each node probed.
  bool fell_back_ = false;
  std::optional<Peer> best_;
  Choice choice_;
};

}  // namespace

std::optional<Choice> place(const Demand& demand, Overlay& overlay, std::size_t probes) {
  return Search(demand, overlay).run(probes);
}

}  // namespace weir::placement
