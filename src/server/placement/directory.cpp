#include "server/placement/directory.h"

namespace weir::server {

using placement::NodeId;

Directory::Directory(mesh::Network& network)
    : network_(network), members_{network.self()}, numbers_{{network.self().name, kSelf}} {
  watching_ = network.watch([this] { refresh(); });
  refresh();
}

void Directory::refresh() {
  const std::lock_guard lock(mutex_);
  for (mesh::Member& member : members_) member.state = mesh::Member::State::kDown;  // Unless still listed.
  others_up_.clear();
  for (const mesh::Member& member : network_.members()) {
    const auto [entry, is_new] = numbers_.try_emplace(member.name, members_.size());
    if (is_new) members_.emplace_back();
    members_[entry->second] = member;
    if (entry->second != kSelf && member.state == mesh::Member::State::kUp)
      others_up_.push_back(entry->second);
  }
}

std::optional<NodeId> Directory::find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto entry = numbers_.find(name);
  return entry == numbers_.end() ? std::nullopt : std::optional(entry->second);
}

mesh::Member Directory::member(NodeId node) const {
  const std::lock_guard lock(mutex_);
  return members_[node];
}

std::optional<NodeId> Directory::pick() {
  const std::lock_guard lock(mutex_);
  return others_up_.empty() ? std::nullopt : std::optional(others_up_[random_() % others_up_.size()]);
}

}  // namespace weir::server
