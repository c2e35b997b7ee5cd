#include "access/acl.h"

#include <algorithm>

#include "access/lines.h"
#include "base/text.h"
#include "mqtt/topic.h"

namespace weir::access {

class RuleTree {
 public:
  // What the lines that match a topic say, as bits: kRead, kWrite, and this one.
  static constexpr unsigned kDenied = 4;

  void add(std::string_view filter, Access access) {
    const unsigned bits = access == kDeny ? kDenied : unsigned{access};
    std::size_t node = 0;
    for (bool last = false; !last;) {
      last = filter.find('/') == std::string_view::npos;
      const std::string_view level = take_until(filter, '/');
      if (level == "#") {
        nodes_[node].below |= bits;
        return;
      }
      node = child_of(node, level);
    }
    nodes_[node].here |= bits;
  }

  // A leading wildcard does not match a topic that starts with '$' [MQTT-4.7.2-1].
  unsigned match(std::string_view topic) const { return match(nodes_[0], topic, !topic.starts_with('$')); }

 private:
  struct Node {
    std::map<std::string, std::size_t, std::less<>> children;
    std::size_t any_child = 0;
    unsigned here = 0;
    unsigned below = 0;
  };

  std::size_t child_of(std::size_t parent, std::string_view level) {
    std::size_t& slot = level == "+" ? nodes_[parent].any_child : nodes_[parent].children[std::string(level)];
    if (slot != 0) return slot;
    slot = nodes_.size();
    nodes_.emplace_back();
    return nodes_.size() - 1;
  }

  unsigned match(const Node& node, std::string_view rest, bool wildcards) const {
    const bool last = rest.find('/') == std::string_view::npos;
    const auto exact = node.children.find(take_until(rest, '/'));
    const auto descend = [&](const Node& child) {
      return last ? child.here | child.below : match(child, rest, true);
    };
    unsigned bits = wildcards ? node.below : 0;
    if (exact != node.children.end()) bits |= descend(nodes_[exact->second]);
    if (wildcards && node.any_child != 0) bits |= descend(nodes_[node.any_child]);
    return bits;
  }

  std::vector<Node> nodes_{1};
};

namespace {

// Nothing if the pattern needs a user name and there is none.
std::optional<std::string> fill_pattern(std::string_view pattern, std::optional<std::string_view> user,
                                        std::string_view client_id) {
  std::string filter;
  while (!pattern.empty()) {
    if (pattern.starts_with("%u") || pattern.starts_with("%c")) {
      if (pattern[1] == 'u' && !user) return std::nullopt;
      filter += pattern[1] == 'u' ? *user : client_id;
      pattern.remove_prefix(2);
    } else {
      filter += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return filter;
}

// A client picks its own names, so they must not widen a pattern or make its tree arbitrarily deep.
bool is_safe_in_pattern(std::string_view name) {
  constexpr std::ptrdiff_t kMaxSlashes = 32;
  return !mqtt::has_wildcard(name) && std::count(name.begin(), name.end(), '/') <= kMaxSlashes;
}

}  // namespace

bool Permissions::allows(std::string_view topic, Access wanted) const {
  for (const RuleTree* rules : {own_.get(), patterns_.get()}) {
    const unsigned bits = rules ? rules->match(topic) : 0;
    if (bits & RuleTree::kDenied) return false;
    if (bits & wanted) return true;
  }
  return false;
}

Result<Acl::Rule> Acl::parse_rule(std::string_view text) {
  Rule rule{std::string(text), kReadWrite};
  const std::string_view word = take_until(text, ' ');
  if (!text.empty()) {
    static const std::map<std::string_view, Access> kWords{
        {"read", kRead}, {"write", kWrite}, {"readwrite", kReadWrite}, {"deny", kDeny}};
    const auto found = kWords.find(word);
    if (found == kWords.end()) return fail("expected read, write, readwrite or deny, not '{}'", word);
    rule = {std::string(trim(text)), found->second};
  }
  if (!mqtt::is_valid_filter(rule.filter)) return fail("'{}' is not a topic filter", rule.filter);
  return rule;
}

Result<Acl> Acl::parse(std::string_view text) {
  Acl acl;
  acl.anonymous_ = std::make_shared<RuleTree>();
  RuleTree* section = acl.anonymous_.get();
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = trim(take_until(text, '\n'));
    if (line.empty() || line.starts_with('#')) continue;
    const std::string_view word = take_until(line, ' ');
    line = trim(line);
    if (word == "user" && !line.empty()) {
      std::shared_ptr<RuleTree>& rules = acl.users_[std::string(line)];
      if (!rules) rules = std::make_shared<RuleTree>();
      section = rules.get();
      continue;
    }
    if (word != "topic" && word != "pattern") {
      return fail("line {}: expected 'user NAME', 'topic [ACCESS] FILTER' or 'pattern [ACCESS] FILTER'",
                  number);
    }
    Result<Rule> rule = parse_rule(line);
    if (!rule) return fail("line {}: {}", number, rule.error().message);
    if (word == "topic") {
      section->add(rule->filter, rule->access);
    } else {
      acl.patterns_.push_back(std::move(*rule));
    }
  }
  return acl;
}

Permissions Acl::permissions_for(std::optional<std::string_view> user, std::string_view client_id) const {
  Permissions permissions;
  permissions.restricted_ = true;
  if (!user) {
    permissions.own_ = anonymous_;
  } else if (const auto found = users_.find(*user); found != users_.end()) {
    permissions.own_ = found->second;
  }
  if (patterns_.empty() || !is_safe_in_pattern(user.value_or("")) || !is_safe_in_pattern(client_id)) {
    return permissions;
  }
  auto filled = std::make_shared<RuleTree>();
  for (const Rule& pattern : patterns_) {
    if (const auto filter = fill_pattern(pattern.filter, user, client_id))
      filled->add(*filter, pattern.access);
  }
  permissions.patterns_ = std::move(filled);
  return permissions;
}

}  // namespace weir::access
