#include "server/allow.h"

#include <algorithm>
#include <filesystem>

#include "net/url.h"

namespace weir::server {
namespace {

namespace fs = std::filesystem;

// Where the path leads once its missing folders are made. Empty if that cannot be known.
fs::path resolve(const fs::path& path) {
  std::error_code error;
  fs::path real;
  for (const fs::path& name : fs::absolute(path, error)) {
    if (name.empty() || name == ".") continue;
    real = name == ".." ? real.parent_path() : real / name;
    if (!fs::is_symlink(fs::symlink_status(real, error))) continue;
    real = fs::canonical(real, error);  // Fails for a link to nothing, which a write would follow.
    if (error) return {};
  }
  return real;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

Failure refuse(std::string message, std::string hint) {
  return Failure(Error{std::move(message), std::nullopt, std::move(hint)});
}

}  // namespace

Result<> AllowList::check_file(const std::string& path) const {
  const fs::path real = path.find('\0') == std::string::npos && path != "-" ? resolve(path) : fs::path();
  if (lies_in(real, resolve(data_folder_))) return fail("'{}' is in the server's data folder", path);
  if (std::ranges::any_of(own_files_, [&](const std::string& own) { return real == resolve(own); })) {
    return fail("'{}' is one of the server's own files, which [allow] never opens", path);
  }
  // Opening a pipe or a device could wait for ever.
  if (std::error_code absent; fs::is_other(real, absent)) return fail("'{}' is not a regular file", path);
  const auto holds_it = [&](const std::string& folder) { return lies_in(real, resolve(folder)); };
  if (std::ranges::any_of(allowed_.folders, holds_it)) return {};
  return refuse(fmt::format("'{}' is outside the folders that SQL sent through the API may use", path),
                "add its folder to 'folders' under [allow] in weir.toml");
}

Result<> AllowList::check_path(std::string_view pattern) const {
  const std::size_t variable = pattern.find_first_of("{*?[");
  if (variable == std::string_view::npos) return check_file(std::string(pattern));
  const std::size_t fixed_size = pattern.rfind('/', variable) + 1;  // Zero if there is no slash.
  for (const fs::path& name : fs::path(pattern.substr(fixed_size))) {
    if (name == "..") return fail("'{}' has '..' after a {{column}} or wildcard", pattern);
  }
  return check_file(fixed_size == 0 ? "." : std::string(pattern.substr(0, fixed_size)));
}

Result<> AllowList::check_url(std::string_view pattern) const {
  const std::size_t scheme_end = pattern.find("://");
  const std::size_t host_start = scheme_end == std::string_view::npos ? 0 : scheme_end + 3;
  const std::string origin(pattern.substr(0, pattern.find_first_of("/?#", host_start)));
  if (origin.find('{') != std::string::npos) {
    return fail("in SQL sent through the API, a URL's host and port cannot come from a column");
  }
  const net::Url url = WEIR_TRY(net::parse_url(origin));
  if (!url.is_http()) return fail("the URL must start with http:// or https://");
  return check_host(url.address);
}

Result<> AllowList::check_host(const net::Address& address) const {
  if (std::ranges::count(allowed_.hosts, address) != 0) return {};
  return refuse(
      fmt::format("{} is not among the hosts that SQL sent through the API may use", address.text()),
      fmt::format("add \"{}\" to 'hosts' under [allow] in weir.toml", address.text()));
}

}  // namespace weir::server
