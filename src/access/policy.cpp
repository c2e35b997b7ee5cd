#include "access/policy.h"

#include "base/file.h"

namespace weir::access {
namespace {

template <typename T>
Result<std::optional<T>> load_if_named(const std::string& path) {
  if (path.empty()) return std::nullopt;
  const std::string text = WEIR_TRY(read_file(path));
  Result<T> parsed = T::parse(text);
  if (!parsed) return fail("{}, {}", path, parsed.error().message);
  return std::optional<T>(std::move(*parsed));
}

}  // namespace

Result<std::shared_ptr<const Policy>> Policy::load(const AuthSettings& settings) {
  auto policy = std::make_shared<Policy>();
  policy->allow_anonymous_ = settings.allow_anonymous.value_or(settings.password_file.empty());
  policy->passwords_ = WEIR_TRY(load_if_named<Passwords>(settings.password_file));
  policy->acl_ = WEIR_TRY(load_if_named<Acl>(settings.acl_file));
  return policy;
}

Verdict Policy::authenticate(std::optional<std::string_view> user,
                             std::optional<std::string_view> password) const {
  if (user && passwords_) {
    return password && passwords_->accepts(*user, *password) ? Verdict::kAccepted : Verdict::kBadCredentials;
  }
  return allow_anonymous_ ? Verdict::kAccepted : Verdict::kCredentialsNeeded;
}

Permissions Policy::permissions_for(std::optional<std::string_view> user, std::string_view client_id) const {
  return acl_ ? acl_->permissions_for(user, client_id) : Permissions();
}

}  // namespace weir::access
