#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/tap.h"

namespace weir::server {

// The topics that have been heard, each with its last few messages. When it is full, the topic that has been
// quiet longest is forgotten.
class TopicTree {
 public:
  struct Limits {
    std::size_t topics = 50'000;
    std::size_t bytes = 64 << 20;
  };
  // Which branches to list the children of.
  struct View {
    std::set<std::string, std::less<>> open;
    std::size_t open_up_to = 0;  // Also those with at most this many topics.
  };
  static constexpr std::size_t kMaxChildrenListed = 200;
  static constexpr std::size_t kMaxRowsListed = 1000;

  explicit TopicTree(Limits limits) : limits_(limits) {}
  TopicTree(const TopicTree&) = delete;

  void add(broker::Tap::Topic topic);

  std::size_t topics() const { return root_.topics; }
  std::uint64_t forgotten() const { return forgotten_; }

  // As JSON: the top level, nested as far as the view goes; the topics that contain `text` in any letter
  // case; and one topic's messages, or nothing if it has not been heard.
  std::string branches_json(const View& view) const;
  std::string search_json(std::string_view text) const;
  std::string topic_json(std::string_view name) const;

 private:
  struct Node;
  // Puts pump2 before pump10.
  struct NaturalOrder {
    using is_transparent = void;
    bool operator()(std::string_view a, std::string_view b) const;
  };
  struct Node {
    Node* parent = nullptr;
    std::string path;
    std::string_view name;  // The end of `path`.
    std::map<std::string_view, std::unique_ptr<Node>, NaturalOrder> children;
    std::size_t topics = 0;                  // Here and below.
    std::uint64_t messages = 0;              // Here and below.
    std::vector<broker::Tap::Heard> recent;  // Oldest first; empty if this is only a branch.
    std::list<Node*>::iterator place;        // In `by_age_`, if `recent` is not empty.
  };

  Node& make_node(std::string_view topic);
  void remember(Node& node, broker::Tap::Heard heard);
  void forget_quietest();
  std::string children_json(const Node& node, const View& view, std::size_t& rows) const;

  Limits limits_;
  Node root_;
  std::list<Node*> by_age_;
  std::size_t bytes_ = 0;
  std::uint64_t forgotten_ = 0;
};

}  // namespace weir::server
