#include "mesh/objects.h"

#include <algorithm>

#include "mesh/stream_log.h"

namespace weir::mesh {
namespace {

constexpr std::size_t kMaxListed = 100;

std::string line_for(std::string tokens) {
  std::ranges::replace(tokens, '.', '/');
  return "/weir/" + tokens + '\n';
}

// With a '.' after each token.
std::string tokens_of(std::string_view name) {
  std::string tokens(name.substr(name.starts_with('/') ? 1 : 0));
  if (!tokens.empty() && !tokens.ends_with('/')) tokens += '/';
  if (tokens.starts_with("weir/")) tokens.erase(0, 5);
  std::ranges::replace(tokens, '/', '.');
  return tokens;
}

Result<> look_in(Network& network, const LogAddress& address, const std::string& rest, Found& found) {
  const std::unique_ptr<Log> log = network.log(address);
  if (!rest.empty()) {
    std::optional<Record> last = WEIR_TRY(log->last(rest.substr(0, rest.size() - 1)));
    found = {address, std::move(last), found.listing};
  }
  for (std::uint64_t sequence = 1, listed = 0; !found.record && listed < kMaxListed; ++listed) {
    const std::optional<Record> record = WEIR_TRY(log->next(sequence, rest + '>'));
    if (!record) break;
    found.listing += line_for(address.name + '.' + record->name);
    sequence = record->sequence + 1;
  }
  return {};
}

}  // namespace

Result<Found> find_object(Network& network, std::string_view name) {
  const std::string tokens = tokens_of(name);
  Found found;
  if (!tokens.empty() && !is_name(tokens.substr(0, tokens.size() - 1))) return found;
  std::vector<Site> sites = {""};
  for (const Member& member : network.members()) {
    if (!member.site.empty() && member.state == Member::State::kUp) sites.push_back(member.site);
  }
  Result<> reached;
  for (const Site& site : sites) {
    const Result<std::vector<std::string>> logs = network.log_names(site);
    if (!logs) reached = Failure(logs.error());
    for (const std::string& log : logs.value_or(std::vector<std::string>())) {
      if (tokens.starts_with(log + '.')) {
        WEIR_TRY(look_in(network, {log, site}, tokens.substr(log.size() + 1), found));
        if (found.record) return Found{found.log, std::move(found.record)};
      } else if (log.starts_with(tokens)) {
        found.listing += line_for(log + '.');
      }
    }
  }
  if (found.listing.empty()) WEIR_TRY(reached);
  return found;
}

}  // namespace weir::mesh
