#include "placement/surveyor.h"

#include <algorithm>

#include "placement/routing.h"

namespace weir::placement {
namespace {

constexpr std::size_t kByChance = 24;
// Who is near cannot be told until the coordinates have had time to unfold.
constexpr std::uint64_t kStepsBeforeNear = 128, kStepsBetweenNear = 8;
constexpr std::size_t kHopsToNear = 4, kSamplesToSettle = 10;
constexpr int kMostSilences = 3;
constexpr float kGain = 0.5, kHeightGain = 0.25;
constexpr float kTiny = 1e-3F;

}  // namespace

// Nodes that all began at the origin, one after another, would stay on the line through the first two.
Surveyor::Surveyor(NodeId id, std::uint32_t seed) : self_{id}, random_(seed) {
  for (float& part : self_.position) part = std::uniform_real_distribution<float>(-0.5, 0.5)(random_);
}

bool Surveyor::is_new(NodeId node) const {
  return node != self_.id &&
         std::ranges::none_of(neighbours_, [&](const Neighbour& known) { return known.peer.id == node; });
}

std::optional<NodeId> Surveyor::nearest_stranger(Overlay& overlay) const {
  Route route(overlay);
  route.learn(view());
  route.approach(self_.position, kHopsToNear);
  std::vector<Peer> peers = route.found();
  std::erase_if(peers,
                [&](const Peer& peer) { return !is_new(peer.id) || std::ranges::count(unheard_, peer.id); });
  if (peers.empty()) return std::nullopt;
  return std::ranges::min(peers, {}, [&](const Peer& peer) { return predicted_round_trip(self_, peer); }).id;
}

std::optional<NodeId> Surveyor::recruit(Overlay& overlay) {
  if (neighbours_.size() < kByChance) {
    const std::optional<NodeId> stranger = overlay.stranger();
    return stranger && is_new(*stranger) ? stranger : std::nullopt;
  }
  const bool due = steps_ >= kStepsBeforeNear && steps_ % kStepsBetweenNear == 0;
  return due && neighbours_.size() < kMaxNeighbours ? nearest_stranger(overlay) : std::nullopt;
}

void Surveyor::step(Overlay& overlay) {
  ++steps_;
  if (const std::optional<NodeId> node = recruit(overlay)) {
    neighbours_.push_back({{*node}});
    measure(neighbours_.size() - 1, overlay);
  } else if (!neighbours_.empty()) {
    next_ = (next_ + 1) % neighbours_.size();
    measure(next_, overlay);
  }
  move();
}

void Surveyor::measure(std::size_t index, Overlay& overlay) {
  Neighbour& neighbour = neighbours_[index];
  const NodeId id = neighbour.peer.id;
  if (const std::optional<Contact> echo = overlay.ping(self_, id)) {
    neighbour.peer = echo->peer;
    neighbour.round_trip.add(echo->round_trip);
    neighbour.silences = 0;
  } else {
    ++neighbour.silences;
  }
  if (neighbour.silences < kMostSilences && neighbour.round_trip.count() > 0) return;
  neighbours_.erase(neighbours_.begin() + static_cast<std::ptrdiff_t>(index));
  std::erase_if(callers_, [&](const Peer& caller) { return caller.id == id; });
  if (unheard_.size() == kMaxNeighbours) unheard_.erase(unheard_.begin());
  unheard_.push_back(id);
}

// Vivaldi moves along one spring for each sample. Here all the remembered springs pull at once, which
// settles in far fewer messages and does not jitter. A spring's pull is capped at the mean strain, so that
// one link with a detour cannot drag the node away from where the others agree that it is.
void Surveyor::move() {
  if (neighbours_.empty()) return;
  std::array<float, kMaxNeighbours> lengths{}, strains{};
  float all_strain = 0, all_round_trips = 0;
  for (std::size_t i = 0; i < neighbours_.size(); ++i) {
    const auto& [peer, round_trip, silences] = neighbours_[i];
    lengths[i] = distance(self_.position, peer.position);
    strains[i] = round_trip.value() - (lengths[i] + self_.height + peer.height);
    all_strain += std::min(std::abs(strains[i]), round_trip.value());
    all_round_trips += round_trip.value();
  }
  self_.error = std::max(kTiny, all_strain / all_round_trips);
  const float cap = std::max(kTiny, all_strain / static_cast<float>(neighbours_.size()));

  Position pull{};
  float lift = 0, stiffness = 0;
  for (std::size_t i = 0; i < neighbours_.size(); ++i) {
    const Peer& peer = neighbours_[i].peer;
    const float trust = self_.error / (self_.error + peer.error);
    const float weight = trust * cap / std::max(cap, std::abs(strains[i]));
    Position away{};
    for (std::size_t axis = 0; axis < kDimensions; ++axis) {
      away[axis] = lengths[i] > kTiny ? (self_.position[axis] - peer.position[axis]) / lengths[i]
                                      : std::uniform_real_distribution<float>(-0.5, 0.5)(random_);
    }
    for (std::size_t axis = 0; axis < kDimensions; ++axis) pull[axis] += weight * strains[i] * away[axis];
    lift += weight * strains[i];
    stiffness += weight;
  }
  for (std::size_t axis = 0; axis < kDimensions; ++axis)
    self_.position[axis] += kGain * pull[axis] / stiffness;
  self_.height = std::max(0.0F, self_.height + kHeightGain * lift / stiffness);
}

void Surveyor::on_ping(const Peer& caller) {
  std::erase_if(callers_, [&](const Peer& known) { return known.id == caller.id; });
  if (callers_.size() == kMaxNeighbours) callers_.erase(callers_.begin());
  callers_.push_back(caller);
}

View Surveyor::view() const {
  View view{self_};
  view.contacts.reserve(neighbours_.size() + callers_.size());
  for (const Neighbour& neighbour : neighbours_)
    view.contacts.push_back({neighbour.peer, neighbour.round_trip.value()});
  for (const Peer& caller : callers_) {
    if (is_new(caller.id)) view.contacts.push_back({caller});
  }
  return view;
}

bool Surveyor::doubts() const {
  return std::ranges::any_of(neighbours_, [](const Neighbour& one) { return one.round_trip.doubts(); });
}

bool Surveyor::settled() const {
  return std::ranges::all_of(neighbours_,
                             [](const Neighbour& one) { return one.round_trip.count() >= kSamplesToSettle; });
}

}  // namespace weir::placement
