#pragma once

#include <functional>

#include "fabric/encoding/schema.h"
#include "fabric/node/registration.h"
#include "fabric/node/replay_window.h"
#include "fabric/wire/frame.h"

namespace weir::fabric {

// A Weir node on the fabric, without its socket.
//
// For each message and each node that wants it, the publishing node chooses the fabric or the cluster's path,
// and an event names those for which it chose the fabric. It does so only if that node's offer says that the
// event's prefix is installed and that it hears this node's beacons. So nothing arrives twice, and nothing is
// lost while flows are on their way.
class Node {
 public:
  static constexpr Micros kBeaconTime = 500 * kMillisecond;
  static constexpr Micros kSilenceTime = 3 * kSecond;
  static constexpr Micros kOfferTime = 50 * kMillisecond;  // Between changes to the offer.

  // Why a message on the fabric's topics took the cluster's path to some node.
  enum Reason : std::uint8_t { kNoPlace, kTooLarge, kTooFast, kNotReady, kSendFailed, kReasons };
  struct Counts {
    Traffic traffic;
    std::array<std::uint64_t, kReasons> passed_over{};
    std::uint64_t refused = 0;  // Datagrams with another key, from strangers, or seen before.
  };
  // Returns whether the datagram went.
  using Send = std::function<bool(const Ip6& to, std::string_view datagram)>;

  Node(const Settings& settings, Schema schema, const std::string& key, std::string name, StreamId stream,
       Send send);

  // Only cover() may be used while another thread is in the node.
  const Schema& schema() const { return schema_; }
  void subscribe(std::span<const Prefix> cover);
  void unsubscribe(std::span<const Prefix> cover);
  // The other nodes' entries in the cluster, by name.
  void set_offers(const std::map<std::string, std::string>& entries);
  void set_mtu(std::size_t mtu) { max_body_ = mtu - kIpAndUdpHeaderBytes - Seal::kOverhead; }

  // `nodes` want this QoS 0 message. Erases those to which it has now been sent.
  void carry(const broker::Message& message, std::vector<std::string_view>& nodes, Instant now);
  // Gives a message for this node, with its origin. It is valid until the next call.
  std::optional<broker::Message> receive(std::string_view datagram, Instant now);
  // Call after any change, and at the deadline that it returns.
  Instant advance(Instant now);
  // This node's entry in the cluster, if it has changed.
  std::optional<std::string> take_offer() { return std::exchange(new_offer_, std::nullopt); }
  // An entry that asks for nothing, and still lets the others know this node's last events.
  std::string parting_offer() const { return write_offer({seal_.stream(), schema_.fingerprint()}); }

  const Counts& counts() const { return counts_; }
  // The nodes that this one can reach through the fabric.
  std::size_t peers_ready() const;
  // The prefixes that this node offers, and whether more are on their way.
  std::size_t prefixes_offered() const { return prefixes_offered_; }
  bool is_behind() const { return registration_.is_behind() || offer_is_stale_; }

 private:
  struct Sender {
    std::string name;
    ReplayWindow seen;
    std::uint64_t epoch = 0;
    std::vector<Instant> beacons;  // The last on each tree.
  };

  bool is_ready(const Offer& peer) const;
  bool within_rate(Instant now);
  void on_beacon(Sender& sender, const Beacon& beacon, Instant now);
  void update_offer(Instant now);

  Schema schema_;
  Seal seal_;
  Send send_;
  Registration registration_;
  std::size_t max_body_ = 0;
  double max_rate_;
  double allowance_ = 0;
  Instant allowance_at_ = kLongAgo;

  std::map<std::string, std::string> entries_;
  std::map<std::string, Offer, std::less<>> peers_;
  std::map<StreamId, Sender> senders_;
  std::set<StreamId> hears_;
  Instant next_beacon_ = kLongAgo;
  Instant next_offer_ = kLongAgo;
  bool offer_is_stale_ = true;
  std::string offer_;
  std::optional<std::string> new_offer_;
  std::size_t prefixes_offered_ = 0;
  Counts counts_;
};

}  // namespace weir::fabric
