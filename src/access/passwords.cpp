#include "access/passwords.h"

#include <openssl/evp.h>

#include <algorithm>
#include <charconv>

#include "access/lines.h"
#include "access/secret.h"
#include "base/check.h"
#include "base/text.h"

namespace weir::access {
namespace {

constexpr std::size_t kDigestBytes = 64;
constexpr std::size_t kSaltBytes = 12;  // Mosquitto 2.0 reads no other length.

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }
const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() * 2 + 4, '\0');
  text.resize(EVP_EncodeBlock(bytes_of(text), bytes_of(bytes), static_cast<int>(bytes.size())));
  return text;
}

// Empty if `text` is not base64.
std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(bytes_of(bytes), bytes_of(text), static_cast<int>(text.size()));
  if (size < 3) return {};
  // OpenSSL counts the padding as decoded bytes.
  bytes.resize(size - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0));
  return bytes;
}

bool is_entry(std::string_view line) { return !trim(line).empty() && !line.starts_with('#'); }

Result<> check_user_name(std::string_view user) {
  const bool has_control = std::ranges::any_of(user, [](unsigned char c) { return c < ' ' || c == 0x7f; });
  if (user.empty() || user.size() > 65535 || has_control || user != trim(user) || user.starts_with('#') ||
      user.find(':') != std::string_view::npos) {
    return fail(
        "a user name has 1 to 65535 bytes, no ':' or control character, no leading '#' "
        "and no space at either end");
  }
  return {};
}

}  // namespace

Result<PasswordHash> PasswordHash::parse(std::string_view text) {
  const bool has_rounds = text.starts_with("$7$");
  if (!has_rounds && !text.starts_with("$6$")) {
    return fail("the password is not a $6$ or $7$ hash; set it again with weir passwd");
  }
  text.remove_prefix(3);
  PasswordHash hash;
  if (has_rounds) {
    const std::string_view digits = take_until(text, '$');
    const char* end = std::from_chars(digits.begin(), digits.end(), hash.rounds_).ptr;
    if (end != digits.end() || hash.rounds_ < 1 || hash.rounds_ > kMaxRounds) {
      return fail("the hash must have 1 to {} rounds", kMaxRounds);
    }
  }
  hash.salt_ = from_base64(take_until(text, '$'));
  hash.digest_ = from_base64(text);
  if (hash.salt_.empty() || hash.digest_.size() != kDigestBytes) return fail("the hash is damaged");
  return hash;
}

PasswordHash PasswordHash::of(std::string_view password, int rounds) {
  WEIR_CHECK(rounds >= 1 && rounds <= kMaxRounds);
  PasswordHash hash;
  hash.rounds_ = rounds;
  hash.salt_ = random_bytes(kSaltBytes);
  hash.digest_ = hash.digest_of(password);
  return hash;
}

std::string PasswordHash::digest_of(std::string_view password) const {
  std::string digest(kDigestBytes, '\0');
  if (rounds_ == 0) {
    const std::string salted = std::string(password) + salt_;
    WEIR_CHECK(EVP_Digest(salted.data(), salted.size(), bytes_of(digest), nullptr, EVP_sha512(), nullptr));
  } else {
    WEIR_CHECK(PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()), bytes_of(salt_),
                                 static_cast<int>(salt_.size()), rounds_, EVP_sha512(), kDigestBytes,
                                 bytes_of(digest)));
  }
  return digest;
}

bool PasswordHash::matches(std::string_view password) const {
  return secrets_equal(digest_of(password), digest_);
}

std::string PasswordHash::text() const {
  const std::string scheme = rounds_ == 0 ? "$6" : fmt::format("$7${}", rounds_);
  return fmt::format("{}${}${}", scheme, to_base64(salt_), to_base64(digest_));
}

Result<Passwords> Passwords::parse(std::string_view text) {
  Passwords passwords;
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = take_until(text, '\n');
    if (!is_entry(line)) continue;
    const std::string_view user = trim(take_until(line, ':'));
    if (user.empty() || trim(line).empty()) return fail("line {}: expected user:hash", number);
    Result<PasswordHash> hash = PasswordHash::parse(trim(line));
    if (!hash) return fail("line {}: {}", number, hash.error().message);
    if (!passwords.hashes_.emplace(user, std::move(*hash)).second) {
      return fail("line {}: the user '{}' is listed twice", number, user);
    }
  }
  return passwords;
}

bool Passwords::accepts(std::string_view user, std::string_view password) const {
  if (hashes_.empty()) return false;
  const auto found = hashes_.find(user);
  const bool known = found != hashes_.end();
  return (known ? found : hashes_.begin())->second.matches(password) && known;
}

Result<std::string> edit_password_file(std::string_view text, std::string_view user,
                                       const std::optional<PasswordHash>& hash) {
  WEIR_TRY(check_user_name(user));
  const std::string entry = hash ? fmt::format("{}:{}\n", user, hash->text()) : "";
  std::string edited;
  bool found = false;
  while (!text.empty()) {
    const std::string_view line = take_until(text, '\n');
    if (!is_entry(line) || trim(line.substr(0, line.find(':'))) != user) {
      edited.append(line).push_back('\n');
    } else if (!std::exchange(found, true)) {
      edited += entry;
    }
  }
  if (!found && !hash) return fail("there is no user '{}'", user);
  return found ? edited : edited + entry;
}

}  // namespace weir::access
