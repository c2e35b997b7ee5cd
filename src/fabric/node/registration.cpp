#include "fabric/node/registration.h"

namespace weir::fabric {
namespace {

constexpr std::size_t kPrefixesInRequest = 100;  // With the longest, it fits IPv6's least MTU.

}  // namespace

Registration::Registration(std::string node, bool advertises, std::size_t budget)
    : node_(std::move(node)), advertises_(advertises), budget_(budget_of_node(budget)) {}

void Registration::start_afresh(std::uint64_t ticket) {
  ticket_ = ticket;
  for (const Prefix prefix : wanted_.flows()) to_add_.insert(prefix);
  told_.clear();
  unwanted_.clear();
  settling_.clear();
  last_added_ = confirmed_ = installed_ = 0;
  open_ = settled_ = false;
  settles_at_ = kNever;
  next_send_ = kLongAgo;
  changed_ = true;
}

void Registration::on_standing(const Standing& standing, const Opened& datagram, Instant now) {
  if (standing.serial != serial_) return;
  if (datagram.stream == last_standing_.first && datagram.sequence <= last_standing_.second) return;
  last_standing_ = {datagram.stream, datagram.sequence};
  if (std::exchange(unanswered_, std::nullopt)) next_send_ = now + kSecond;
  if (!standing.accepted) return start_afresh(standing.ticket);
  if (standing.ticket != ticket_) return;
  if (standing.installed > confirmed_)
    settling_.emplace_back(now + kSettleTime, confirmed_ = standing.installed);
  trees_ = standing.trees;
  const bool open = standing.open && confirmed_ > 0;
  if (open == open_ && standing.epoch == epoch_) return;
  open_ = open;
  epoch_ = standing.epoch;
  settled_ = false;
  settles_at_ = open ? now + kSettleTime : kNever;
  changed_ = true;
}

void Registration::note_changes(Instant now) {
  wanted_.fit(budget_);
  for (const Prefix prefix : wanted_.take_changes()) {
    const bool is_wanted = wanted_.flow_at(prefix) != nullptr;
    const auto told = told_.find(prefix);
    if (told == told_.end()) {
      is_wanted ? void(to_add_.insert(prefix)) : void(to_add_.erase(prefix));
    } else if (is_wanted != (told->second.unwanted_since == kNever)) {
      told->second.unwanted_since = is_wanted ? kNever : now;
      if (!is_wanted) unwanted_.emplace_back(now, prefix);
      changed_ = true;
    }
  }
}

void Registration::fill(Request& request, Instant now) {
  while (can_add() && request.add.size() < kPrefixesInRequest) {
    request.add.push_back(to_add_.extract(to_add_.begin()).value());
    told_[request.add.back()] = {last_added_ = request.serial};
  }
  while (!unwanted_.empty() && unwanted_.front().first + kLingerTime <= now &&
         request.add.size() + request.remove.size() < kPrefixesInRequest) {
    const auto [since, prefix] = unwanted_.front();
    unwanted_.pop_front();
    const auto told = told_.find(prefix);
    if (told == told_.end() || told->second.unwanted_since != since) continue;
    told_.erase(told);
    request.remove.push_back(prefix);
  }
}

std::optional<Request> Registration::advance(const Traffic& traffic, Instant now) {
  note_changes(now);
  for (; !settling_.empty() && settling_.front().first <= now; settling_.pop_front()) {
    installed_ = settling_.front().second;
    changed_ = true;
  }
  if (now >= settles_at_) {
    settled_ = true;
    settles_at_ = kNever;
  }
  const bool has_work = can_add() || (!unwanted_.empty() && unwanted_.front().first + kLingerTime <= now);
  if (now < next_send_ && (unanswered_ || !has_work)) return std::nullopt;
  if (!unanswered_)
    fill(unanswered_.emplace(Request{node_, ticket_, ++serial_, advertises_, {}, {}, traffic}), now);
  next_send_ = now + kRetryTime;
  return unanswered_;
}

Instant Registration::deadline() const {
  return std::min({next_send_, settles_at_, settling_.empty() ? kNever : settling_.front().first});
}

std::vector<Prefix> Registration::active() const {
  std::vector<Prefix> prefixes;
  for (const auto& [prefix, told] : told_)
    if (told.unwanted_since == kNever && told.serial <= installed_) prefixes.push_back(prefix);
  return prefixes;
}

bool Registration::is_behind() const { return !to_add_.empty() || last_added_ > installed_; }

}  // namespace weir::fabric
