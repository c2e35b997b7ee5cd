#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqtt/topic.h"

namespace weir::match {

// Maps valid topic filters, or topics, to values. A look-up costs the levels that it follows, however
// many paths there are. Values keep their address; visitors must not add or erase paths.
template <typename T>
class TopicTrie {
 public:
  T& operator[](std::string_view path) {
    Node* node = &root_;
    for (mqtt::Levels levels(path); !levels.at_end();) node = &node->make_child(levels.next());
    if (!node->value) node->value.emplace(T{});
    return *node->value;
  }

  T* find(std::string_view path) {
    Node* node = find_node(path);
    return node != nullptr && node->value ? &*node->value : nullptr;
  }

  void erase(std::string_view path) {
    Node* node = find_node(path);
    if (node == nullptr) return;
    node->value.reset();
    while (node != &root_ && !node->value && node->children.empty()) {
      Node* parent = node->parent;
      parent->remove_child(*node);
      node = parent;
    }
  }

  bool empty() const { return root_.children.empty(); }

  // For a trie of filters.
  template <typename Visit>
  void for_filters_matching(std::string_view topic, Visit&& visit) {
    visit_filters(root_, mqtt::Levels(topic), !topic.starts_with('$'), visit);
  }

  // For a trie of topics. Returns the number of nodes that it looked at.
  template <typename Visit>
  std::size_t for_topics_matching(std::string_view filter, Visit&& visit) {
    return visit_topics(root_, mqtt::Levels(filter), visit);
  }

 private:
  struct Node;
  // Children are found by their own names, so a look-up touches only the table and the child.
  struct ByName {
    using is_transparent = void;
    static std::string_view of(std::string_view name) { return name; }
    static std::string_view of(const std::unique_ptr<Node>& node) { return node->name; }
    std::size_t operator()(const auto& key) const { return std::hash<std::string_view>{}(of(key)); }
    bool operator()(const auto& a, const auto& b) const { return of(a) == of(b); }
  };

  struct Node {
    Node* child(std::string_view level) const {
      const auto found = children.find(level);
      return found == children.end() ? nullptr : found->get();
    }
    Node& make_child(std::string_view level) {
      if (Node* existing = child(level)) return *existing;
      auto made = std::make_unique<Node>();
      made->name = level;
      made->parent = this;
      if (level == "+") plus = made.get();
      if (level == "#") hash = made.get();
      return **children.insert(std::move(made)).first;
    }
    void remove_child(const Node& node) {
      if (&node == plus) plus = nullptr;
      if (&node == hash) hash = nullptr;
      children.erase(children.find(std::string_view(node.name)));
    }

    std::string name;
    Node* parent = nullptr;
    Node* plus = nullptr;  // The two wildcards are also among the children.
    Node* hash = nullptr;
    absl::flat_hash_set<std::unique_ptr<Node>, ByName, ByName> children;
    std::optional<T> value;
  };

  Node* find_node(std::string_view path) {
    Node* node = &root_;
    for (mqtt::Levels levels(path); node != nullptr && !levels.at_end();) node = node->child(levels.next());
    return node;
  }

  template <typename Visit>
  static void visit_filters(Node& node, mqtt::Levels levels, bool wildcards, Visit& visit) {
    if (wildcards && node.hash != nullptr) visit(*node.hash->value);
    if (levels.at_end()) {
      if (node.value) visit(*node.value);
      return;
    }
    const std::string_view level = levels.next();
    if (Node* exact = node.child(level)) visit_filters(*exact, levels, true, visit);
    if (wildcards && node.plus != nullptr) visit_filters(*node.plus, levels, true, visit);
  }

  template <typename Visit>
  static std::size_t visit_topics(Node& node, const mqtt::Levels levels, Visit& visit) {
    mqtt::Levels rest = levels;
    const std::string_view level = levels.at_end() ? std::string_view() : rest.next();
    if (node.value && (levels.at_end() || level == "#")) visit(*node.value);
    if (levels.at_end()) return 1;
    if (level != "+" && level != "#") {
      Node* exact = node.child(level);
      return 1 + (exact == nullptr ? 0 : visit_topics(*exact, rest, visit));
    }
    std::size_t steps = 1;
    for (const std::unique_ptr<Node>& child : node.children) {
      if (node.parent == nullptr && child->name.starts_with('$')) continue;
      steps += visit_topics(*child, level == "#" ? levels : rest, visit);
    }
    return steps;
  }

  Node root_;
};

}  // namespace weir::match
