#include "placement/routing.h"

#include <algorithm>
#include <queue>

namespace weir::placement {

Route::Known& Route::note(const Peer& peer) {
  const auto [entry, is_new] = index_.try_emplace(peer.id, known_.size());
  if (is_new) known_.push_back({peer});
  return known_[entry->second];
}

void Route::learn(View view) {
  note(view.self) = {view.self, true};
  for (const Contact& contact : view.contacts) note(contact.peer);
  const NodeId id = view.self.id;
  views_[id] = std::move(view);
}

const View* Route::visit(NodeId node) {
  if (!note({node}).asked) {
    if (std::optional<View> view = overlay_.view(node)) {
      learn(std::move(*view));
    } else {
      note({node}) = {{node}, true, true};
    }
  }
  const auto view = views_.find(node);
  return view == views_.end() ? nullptr : &view->second;
}

void Route::approach(const Position& target, std::size_t hops) {
  using Step = std::pair<double, NodeId>;
  std::priority_queue<Step, std::vector<Step>, std::greater<>> frontier;
  for (std::size_t queued = 0; hops > 0; --hops) {
    for (; queued < known_.size(); ++queued) {
      const Peer& peer = known_[queued].peer;
      if (!known_[queued].asked)
        frontier.emplace(distance(peer.position, target) + peer.height + load_distance(peer.load), peer.id);
    }
    if (frontier.empty()) return;
    visit(frontier.top().second);
    frontier.pop();
  }
}

std::vector<Peer> Route::found() const {
  std::vector<Peer> peers;
  for (const Known& known : known_) {
    if (!known.silent) peers.push_back(known.peer);
  }
  return peers;
}

}  // namespace weir::placement
