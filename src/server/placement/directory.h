#pragma once

#include <map>
#include <mutex>
#include <random>

#include "mesh/network.h"
#include "placement/coordinate.h"

namespace weir::server {

// Numbers the cluster's nodes for placement. A number means nothing to another node; this one's is 0.
class Directory {
 public:
  static constexpr placement::NodeId kSelf = 0;

  explicit Directory(mesh::Network& network);

  std::optional<placement::NodeId> find(std::string_view name) const;
  mesh::Member member(placement::NodeId node) const;
  std::string name(placement::NodeId node) const { return member(node).name; }
  bool is_up(placement::NodeId node) const { return member(node).state == mesh::Member::State::kUp; }
  // Another node that is up, by chance.
  std::optional<placement::NodeId> pick();

 private:
  void refresh();

  mesh::Network& network_;
  mutable std::mutex mutex_;
  std::vector<mesh::Member> members_;
  std::map<std::string, placement::NodeId, std::less<>> numbers_;
  std::vector<placement::NodeId> others_up_;
  std::minstd_rand random_{std::random_device()()};
  std::unique_ptr<mesh::Listening> watching_;
};

}  // namespace weir::server
