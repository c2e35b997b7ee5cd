#include "placement/shortlist.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace weir::placement {
namespace {

constexpr std::size_t kLength = 96;
constexpr double kOptimism = 1.5;  // In standard deviations.
constexpr double kSharedPart = 0.5;
constexpr double kReach = 0.5;           // Of the best candidate's mean distance from the ends.
constexpr double kGreatestSurprise = 2;  // One freak link says little about the nodes around it.

}  // namespace

double Shortlist::Candidate::hope() const {
  return usage + load_cost - kOptimism * std::sqrt(std::max(0.0, shared_variance) + own_variance);
}

Shortlist::Shortlist(std::span<const Spring> springs, std::span<const View* const> views,
                     std::span<const Peer> peers) {
  std::unordered_map<NodeId, std::size_t> index;
  for (std::size_t i = 0; i < peers.size(); ++i) index[peers[i].id] = i;
  candidates_.resize(peers.size());
  std::vector<float> measured;
  double total_rate = 0;
  for (std::size_t s = 0; s < springs.size(); ++s) {
    const auto& [end, rate] = springs[s];
    total_rate += rate;
    measured.assign(peers.size(), 0);
    for (const Contact& contact : views[s]->contacts) {
      if (const auto at = index.find(contact.peer.id); at != index.end())
        measured[at->second] = contact.round_trip;
    }
    for (std::size_t i = 0; i < peers.size(); ++i) {
      const bool known = measured[i] > 0;
      const double usage = rate * (known ? measured[i] : predicted_round_trip(end, peers[i]));
      const double doubt = known ? 0 : usage * (end.error + peers[i].error) / 2;
      candidates_[i].usage += usage;
      candidates_[i].own_variance += doubt * doubt;
    }
  }
  for (std::size_t i = 0; i < peers.size(); ++i) {
    Candidate& candidate = candidates_[i];
    candidate.peer = peers[i];
    candidate.load_cost = total_rate * load_distance(peers[i].load);
    candidate.shared_variance = kSharedPart * candidate.own_variance;
    candidate.own_variance -= candidate.shared_variance;
    candidate.deviation = std::sqrt(candidate.shared_variance);
  }
  const auto kept = candidates_.begin() + static_cast<std::ptrdiff_t>(std::min(kLength, peers.size()));
  std::ranges::nth_element(candidates_, kept, {}, &Candidate::hope);
  candidates_.erase(kept, candidates_.end());
  if (!candidates_.empty() && total_rate > 0)
    reach_ = kReach * std::ranges::min(candidates_, {}, &Candidate::usage).usage / total_rate;
}

std::optional<Peer> Shortlist::take_next() {
  const auto next = std::ranges::min_element(
      candidates_, {}, [](const Candidate& one) { return std::pair(one.taken, one.hope()); });
  if (next == candidates_.end() || next->taken) return std::nullopt;
  next->taken = true;
  return next->peer;
}

void Shortlist::strike(NodeId node) {
  for (Candidate& candidate : candidates_) candidate.taken |= candidate.peer.id == node;
}

void Shortlist::on_probed(const Peer& peer, double usage) {
  const auto found =
      std::ranges::find(candidates_, peer.id, [](const Candidate& one) { return one.peer.id; });
  if (found == candidates_.end()) return;
  const Candidate& probed = *found;
  const double spread = std::sqrt(std::max(0.0, probed.shared_variance) + probed.own_variance);
  if (spread <= 0 || reach_ <= 0) return;
  const double surprise = std::clamp((usage - probed.usage) / spread, -kGreatestSurprise, kGreatestSurprise);
  for (Candidate& other : candidates_) {
    if (other.taken) continue;
    const double alike = std::exp(-distance(other.peer.position, probed.peer.position) / reach_);
    const double explained =
        std::inner_product(other.factors.begin(), other.factors.end(), probed.factors.begin(), 0.0);
    const double factor = (other.deviation * probed.deviation * alike - explained) / spread;
    other.factors.push_back(factor);
    other.usage += factor * surprise;
    other.shared_variance -= factor * factor;
  }
}

}  // namespace weir::placement
