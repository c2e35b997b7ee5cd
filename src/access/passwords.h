#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

namespace weir::access {

// One of Mosquitto's two hashes: "$6$salt$digest" (SHA-512) or "$7$rounds$salt$digest" (PBKDF2-SHA-512).
class PasswordHash {
 public:
  static constexpr int kDefaultRounds = 10'000;
  static constexpr int kMaxRounds = 10'000'000;

  static Result<PasswordHash> parse(std::string_view text);
  static PasswordHash of(std::string_view password, int rounds = kDefaultRounds);

  bool matches(std::string_view password) const;
  std::string text() const;

 private:
  std::string digest_of(std::string_view password) const;

  int rounds_ = 0;  // Zero for plain SHA-512.
  std::string salt_;
  std::string digest_;
};

// The "user:hash" lines of a password file.
class Passwords {
 public:
  // An error starts with "line N: ".
  static Result<Passwords> parse(std::string_view text);

  // Slow on purpose, and as slow for a user who does not exist.
  bool accepts(std::string_view user, std::string_view password) const;

 private:
  std::map<std::string, PasswordHash, std::less<>> hashes_;
};

// The file's text with the user's line added, replaced, or (given no hash) removed. Other lines stay as
// they are.
Result<std::string> edit_password_file(std::string_view text, std::string_view user,
                                       const std::optional<PasswordHash>& hash);

}  // namespace weir::access
