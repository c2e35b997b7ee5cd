#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "access/acl.h"
#include "access/passwords.h"

namespace weir::access {

struct AuthSettings {
  std::string password_file;  // Empty for none.
  std::string acl_file;
  std::optional<bool> allow_anonymous;  // Unset: allowed unless there is a password file.
};

enum class Verdict { kAccepted, kBadCredentials, kCredentialsNeeded };

// Who may connect and what they may do. Immutable, so any thread may ask; a reload makes a new one.
class Policy {
 public:
  Policy() = default;  // Lets everyone do everything.
  static Result<std::shared_ptr<const Policy>> load(const AuthSettings& settings);

  // Whether authenticate() may hash a password, which takes milliseconds: keep that off event loops.
  bool checks_passwords() const { return passwords_.has_value(); }
  Verdict authenticate(std::optional<std::string_view> user, std::optional<std::string_view> password) const;

  // Ask once for each session, and again after a reload.
  Permissions permissions_for(std::optional<std::string_view> user, std::string_view client_id) const;

 private:
  bool allow_anonymous_ = true;
  std::optional<Passwords> passwords_;
  std::optional<Acl> acl_;
};

}  // namespace weir::access
