#include "server/console/topic_tree.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "data/encoding.h"
#include "data/json_object.h"

namespace weir::server {
namespace {

using Heard = broker::Tap::Heard;

constexpr std::size_t kMaxLevels = 32;  // The last holds the rest of a deeper topic.
constexpr std::size_t kMaxRecent = 100;
constexpr std::size_t kMaxRecentBytes = 128 << 10;
constexpr std::size_t kPreviewBytes = 160;
constexpr std::size_t kNodeBytes = 256;

std::size_t bytes_of(const Heard& heard) { return 2 * sizeof(Heard) + heard.payload.size(); }

// Where each level of the topic ends.
std::vector<std::size_t> level_ends(std::string_view topic) {
  std::vector<std::size_t> ends;
  for (std::size_t at = topic.find('/'); at != std::string_view::npos && ends.size() + 1 < kMaxLevels;
       at = topic.find('/', at + 1))
    ends.push_back(at);
  ends.push_back(topic.size());
  return ends;
}

// A cut may fall inside a character.
std::string_view whole_characters(std::string_view text) {
  for (std::size_t cut = 0; cut < 4 && cut < text.size(); ++cut) {
    if (is_utf8(text.substr(0, text.size() - cut))) return text.substr(0, text.size() - cut);
  }
  return text;
}

std::string to_json(const Heard& heard, std::size_t most_bytes) {
  std::string_view payload = std::string_view(heard.payload).substr(0, most_bytes);
  if (payload.size() < heard.size) payload = whole_characters(payload);
  return JsonObject()
      .add("time", Value::time(heard.arrival))
      .add(is_utf8(payload) ? "payload" : "payload_base64", text_or_bytes(payload))
      .add("size", heard.size)
      .add("cut", payload.size() < heard.size)
      .add("qos", heard.qos)
      .add("retain", heard.retain)
      .take();
}

JsonObject row_json(const auto& node, std::string_view name) {
  JsonObject json;
  json.add("name", name).add("path", node.path).add("topics", node.topics).add("messages", node.messages);
  if (!node.recent.empty()) json.add_json("last", to_json(node.recent.back(), kPreviewBytes));
  return json;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes a run of digits, or else one character. A shorter number ranks first.
std::tuple<unsigned char, std::size_t, std::string_view> take_piece(std::string_view& text) {
  const auto digits = static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  const std::string_view piece = text.substr(0, std::max<std::size_t>(digits, 1));
  text.remove_prefix(piece.size());
  return {digits > 0 ? '0' : piece.front(), digits, piece};
}

}  // namespace

bool TopicTree::NaturalOrder::operator()(std::string_view a, std::string_view b) const {
  // The broker's own topics come last.
  if (a.starts_with('$') != b.starts_with('$')) return b.starts_with('$');
  while (!a.empty() && !b.empty()) {
    if (const auto order = take_piece(a) <=> take_piece(b); std::is_neq(order)) return std::is_lt(order);
  }
  return !b.empty();
}

TopicTree::Node& TopicTree::make_node(std::string_view topic) {
  Node* node = &root_;
  std::size_t start = 0;
  for (const std::size_t end : level_ends(topic)) {
    auto found = node->children.find(topic.substr(start, end - start));
    if (found == node->children.end()) {
      auto child = std::make_unique<Node>();
      child->parent = node;
      child->path = topic.substr(0, end);
      const std::string_view name = child->name = std::string_view(child->path).substr(start);
      found = node->children.emplace(name, std::move(child)).first;
      bytes_ += kNodeBytes + end;
    }
    node = found->second.get();
    start = end + 1;
  }
  return *node;
}

// History may take half of the room, so that it never crowds out topics.
void TopicTree::remember(Node& node, Heard heard) {
  bytes_ += bytes_of(heard);
  const std::size_t most =
      bytes_ > limits_.bytes / 2 ? 1 : std::min(kMaxRecent, kMaxRecentBytes / bytes_of(heard));
  const std::size_t excess = node.recent.size() + 1 - std::min(node.recent.size() + 1, most);
  const auto kept = node.recent.begin() + static_cast<std::ptrdiff_t>(excess);
  std::for_each(node.recent.begin(), kept, [this](const Heard& old) { bytes_ -= bytes_of(old); });
  node.recent.erase(node.recent.begin(), kept);
  node.recent.push_back(std::move(heard));
  if (excess > 1) node.recent.shrink_to_fit();
}

void TopicTree::add(broker::Tap::Topic topic) {
  Node& node = make_node(topic.name);
  const bool is_new = node.recent.empty();
  if (is_new) node.place = by_age_.insert(by_age_.end(), &node);
  by_age_.splice(by_age_.end(), by_age_, node.place);
  remember(node, std::move(topic.last));
  for (Node* above = &node; above != nullptr; above = above->parent) {
    above->topics += is_new ? 1 : 0;
    above->messages += topic.messages;
  }
  while (root_.topics > limits_.topics || (bytes_ > limits_.bytes && root_.topics > 0)) forget_quietest();
}

void TopicTree::forget_quietest() {
  Node* node = by_age_.front();
  by_age_.pop_front();
  ++forgotten_;
  for (const Heard& heard : std::exchange(node->recent, {})) bytes_ -= bytes_of(heard);
  while (node != nullptr) {
    Node* const parent = node->parent;
    if (--node->topics == 0 && parent != nullptr) {
      bytes_ -= kNodeBytes + node->path.size();
      parent->children.erase(parent->children.find(node->name));
    }
    node = parent;
  }
}

// A level's rows are counted before any below them, so that one large branch cannot hide its siblings.
std::string TopicTree::children_json(const Node& node, const View& view, std::size_t& rows) const {
  const std::size_t listed = std::min({node.children.size(), kMaxChildrenListed, kMaxRowsListed - rows});
  rows += listed;
  std::vector<std::string> items;
  for (auto each = node.children.begin(); items.size() < listed; ++each) {
    const Node& child = *each->second;
    JsonObject json = row_json(child, child.name);
    json.add("branches", child.children.size());
    const bool open = view.open.contains(child.path) || child.topics <= view.open_up_to;
    if (open && !child.children.empty()) json.add_json("children", children_json(child, view, rows));
    items.push_back(json.take());
  }
  return json_array(items);
}

std::string TopicTree::branches_json(const View& view) const {
  std::size_t rows = 0;
  return JsonObject()
      .add("branches", root_.children.size())
      .add_json("children", children_json(root_, view, rows))
      .take();
}

std::string TopicTree::search_json(std::string_view text) const {
  const std::string wanted = to_lower(text);
  std::vector<const Node*> found;
  for (const Node* node : by_age_) {
    if (to_lower(node->path).find(wanted) != std::string::npos) found.push_back(node);
  }
  std::vector<const Node*> first(std::min(found.size(), kMaxChildrenListed));
  std::ranges::partial_sort_copy(found, first, NaturalOrder(), &Node::path, &Node::path);
  std::vector<std::string> items;
  items.reserve(first.size());
  for (const Node* node : first) items.push_back(row_json(*node, node->path).add("branches", 0).take());
  return JsonObject().add("branches", found.size()).add_array("children", items).take();
}

std::string TopicTree::topic_json(std::string_view name) const {
  const Node* node = &root_;
  std::size_t start = 0;
  for (const std::size_t end : level_ends(name)) {
    const auto found = node->children.find(name.substr(start, end - start));
    if (found == node->children.end()) return {};
    node = found->second.get();
    start = end + 1;
  }
  if (node->recent.empty()) return {};
  std::vector<std::string> recent;
  recent.reserve(node->recent.size());
  for (const Heard& heard : node->recent) recent.push_back(to_json(heard, broker::Tap::kMaxPayloadBytes));
  return JsonObject().add("topic", name).add_array("recent", recent).take();
}

}  // namespace weir::server
