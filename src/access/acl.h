#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace weir::access {

enum Access : std::uint8_t { kDeny = 0, kRead = 1, kWrite = 2, kReadWrite = 3 };

// ACL lines, arranged so that a check costs the depth of the topic, however many lines there are.
class RuleTree;

// What one client may do. Cheap to copy, immutable, and valid after its Acl has gone.
// As in Mosquitto, any filter may be subscribed to: it is each message that is checked.
class Permissions {
 public:
  Permissions() = default;  // Allows everything.

  bool unrestricted() const { return !restricted_; }
  bool may_publish(std::string_view topic) const { return !restricted_ || allows(topic, kWrite); }
  bool may_receive(std::string_view topic) const { return !restricted_ || allows(topic, kRead); }

 private:
  friend class Acl;
  bool allows(std::string_view topic, Access wanted) const;

  bool restricted_ = false;
  std::shared_ptr<const RuleTree> own_;
  std::shared_ptr<const RuleTree> patterns_;
};

// Mosquitto's ACL file. A user's own lines decide before patterns do, and within each a deny wins.
class Acl {
 public:
  // An error starts with "line N: ".
  static Result<Acl> parse(std::string_view text);

  Permissions permissions_for(std::optional<std::string_view> user, std::string_view client_id) const;

 private:
  struct Rule {
    std::string filter;
    Access access;
  };
  static Result<Rule> parse_rule(std::string_view text);

  std::map<std::string, std::shared_ptr<RuleTree>, std::less<>> users_;
  std::shared_ptr<RuleTree> anonymous_;
  std::vector<Rule> patterns_;
};

}  // namespace weir::access
