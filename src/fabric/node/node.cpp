#include "fabric/node/node.h"

#include "base/log.h"

namespace weir::fabric {
namespace {

constexpr double kBurstSeconds = 0.1;

bool any_covers(const std::vector<Prefix>& disjoint, Prefix event) {
  const auto after = std::ranges::upper_bound(disjoint, event);
  return after != disjoint.begin() && std::prev(after)->covers(event);
}

}  // namespace

Node::Node(const Settings& settings, Schema schema, const std::string& key, std::string name, StreamId stream,
           Send send)
    : schema_(std::move(schema)),
      seal_(key, stream),
      send_(std::move(send)),
      registration_(std::move(name), settings.advertise, settings.flow_budget),
      max_rate_(static_cast<double>(settings.max_rate)) {
  set_mtu(1280);
}

void Node::subscribe(std::span<const Prefix> cover) {
  for (const Prefix prefix : cover) registration_.add(prefix);
}

void Node::unsubscribe(std::span<const Prefix> cover) {
  for (const Prefix prefix : cover) registration_.remove(prefix);
}

void Node::set_offers(const std::map<std::string, std::string>& entries) {
  std::erase_if(peers_, [&](const auto& peer) { return !entries.contains(peer.first); });
  for (const auto& [name, bytes] : entries) {
    if (const auto old = entries_.find(name); old != entries_.end() && old->second == bytes) continue;
    peers_.erase(name);
    std::optional<Offer> offer = read_offer(bytes);
    if (offer && offer->fingerprint == schema_.fingerprint()) {
      senders_[offer->stream].name = name;
      peers_[name] = std::move(*offer);
    } else {
      log::warning("node '{}' is reached without the fabric: its attributes, bits, sample or version differ",
                   name);
    }
  }
  std::erase_if(senders_, [&](const auto& sender) {
    const auto peer = peers_.find(sender.second.name);
    return peer == peers_.end() || peer->second.stream != sender.first;
  });
  entries_ = entries;
}

bool Node::is_ready(const Offer& peer) const {
  return registration_.may_publish() && peer.epoch == registration_.epoch() &&
         peer.hears.contains(seal_.stream());
}

std::size_t Node::peers_ready() const {
  return std::ranges::count_if(peers_, [&](const auto& peer) { return is_ready(peer.second); });
}

// UDP has no back-pressure, so what comes faster than this is left to the path that has.
bool Node::within_rate(Instant now) {
  const double earned = max_rate_ * static_cast<double>(now - std::exchange(allowance_at_, now)) / kSecond;
  allowance_ = std::min(allowance_ + earned, std::max(1.0, max_rate_ * kBurstSeconds));
  if (allowance_ < 1) return false;
  --allowance_;
  return true;
}

void Node::carry(const broker::Message& message, std::vector<std::string_view>& nodes, Instant now) {
  if (!schema_.carries(message.topic)) return;
  const auto pass_over = [&](Reason reason) { ++counts_.passed_over[reason]; };
  if (message.size() > max_body_) return pass_over(kTooLarge);
  const std::optional<Prefix> bits = schema_.encode(message.payload);
  if (!bits) return pass_over(kNoPlace);
  Event event{{}, message};
  std::vector<std::string_view> others;
  for (const std::string_view name : nodes) {
    const auto peer = peers_.find(name);
    if (peer != peers_.end() && is_ready(peer->second) && any_covers(peer->second.prefixes, *bits))
      event.recipients.push_back(peer->second.stream);
    else
      others.push_back(name);
  }
  if (event.recipients.empty()) return pass_over(kNotReady);
  const std::string body = write_packet(std::move(event));
  if (body.size() > max_body_) return pass_over(kTooLarge);
  if (!within_rate(now)) return pass_over(kTooFast);
  if (!send_(event_address(*bits), seal_.close(body))) return pass_over(kSendFailed);
  ++counts_.traffic.sent;
  if (!others.empty()) pass_over(kNotReady);
  nodes = std::move(others);
}

std::optional<broker::Message> Node::receive(std::string_view datagram, Instant now) {
  const std::optional<Opened> opened = seal_.open(datagram);
  std::optional<Packet> packet = opened ? read_packet(opened->body) : std::nullopt;
  if (const auto* standing = packet ? std::get_if<Standing>(&*packet) : nullptr) {
    if (standing->to == seal_.stream()) registration_.on_standing(*standing, *opened, now);
    return std::nullopt;
  }
  const auto sender = packet ? senders_.find(opened->stream) : senders_.end();
  if (sender == senders_.end() || !sender->second.seen.admit(opened->sequence)) {
    ++counts_.refused;
    return std::nullopt;
  }
  if (const auto* beacon = std::get_if<Beacon>(&*packet)) on_beacon(sender->second, *beacon, now);
  auto* event = std::get_if<Event>(&*packet);
  if (event == nullptr) return std::nullopt;
  ++counts_.traffic.received;
  if (std::ranges::find(event->recipients, seal_.stream()) == event->recipients.end()) {
    ++counts_.traffic.false_positives;
    return std::nullopt;
  }
  event->message.origin = sender->second.name;
  return event->message;
}

void Node::on_beacon(Sender& sender, const Beacon& beacon, Instant now) {
  if (std::exchange(sender.epoch, beacon.epoch) != beacon.epoch) sender.beacons.clear();
  sender.beacons.resize(beacon.trees, kLongAgo);
  sender.beacons[beacon.tree] = now;
}

void Node::update_offer(Instant now) {
  std::set<StreamId> hears;
  for (const auto& [stream, sender] : senders_) {
    if (sender.epoch == registration_.epoch() && !sender.beacons.empty() &&
        std::ranges::min(sender.beacons) + kSilenceTime > now)
      hears.insert(stream);
  }
  offer_is_stale_ |= registration_.take_changed() || hears != hears_;
  hears_ = std::move(hears);
  if (!offer_is_stale_ || now < next_offer_) return;
  offer_is_stale_ = false;
  const Offer offer{seal_.stream(), schema_.fingerprint(), registration_.epoch().value_or(0), hears_,
                    registration_.active()};
  prefixes_offered_ = offer.prefixes.size();
  if (std::string bytes = write_offer(offer); bytes != offer_) {
    new_offer_ = offer_ = std::move(bytes);
    next_offer_ = now + kOfferTime;
  }
}

Instant Node::advance(Instant now) {
  if (std::optional<Request> request = registration_.advance(counts_.traffic, now))
    send_(kControllerAddress, seal_.close(write_packet(std::move(*request))));
  const bool publishes = registration_.may_publish();
  if (!publishes) next_beacon_ = kLongAgo;
  if (publishes && now >= next_beacon_) {
    next_beacon_ = now + kBeaconTime;
    for (std::size_t tree = 0; tree < registration_.trees(); ++tree)
      send_(beacon_address(tree),
            seal_.close(write_packet(Beacon{*registration_.epoch(), tree, registration_.trees()})));
  }
  update_offer(now);
  return std::min(
      {registration_.deadline(), publishes ? next_beacon_ : kNever, offer_is_stale_ ? next_offer_ : kNever});
}

}  // namespace weir::fabric
