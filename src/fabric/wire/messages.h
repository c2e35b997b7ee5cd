#pragma once

#include <set>
#include <variant>
#include <vector>

#include "broker/message.h"
#include "fabric/encoding/prefix.h"
#include "fabric/routing/budget.h"
#include "fabric/routing/trees.h"
#include "fabric/wire/seal.h"

// What the nodes and the controller say to each other. The seal around a datagram carries its version.
namespace weir::fabric {

struct Traffic {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
  std::uint64_t false_positives = 0;  // Of those received.
};

// From a node to the controller: changes to its subscriptions, or only a sign of life. One is under way at a
// time.
struct Request {
  std::string node;
  std::uint64_t ticket = 0;  // Ties it to one session at one switch port, so that a replay does nothing.
  std::uint64_t serial = 0;
  bool advertises = false;
  std::vector<Prefix> add;
  std::vector<Prefix> remove;
  Traffic traffic;
};

// The answer, which is sent again when it changes.
struct Standing {
  StreamId to = 0;
  std::uint64_t serial = 0;
  bool accepted = false;  // If not, the node starts afresh with this ticket.
  std::uint64_t ticket = 0;
  std::uint64_t installed = 0;  // The last serial that every switch has confirmed.
  bool open = false;            // False while the trees move.
  std::uint64_t epoch = 0;      // Changes whenever a path may have broken, and with the controller.
  std::size_t trees = 1;
};

// From the controller out of a switch's port, to see where it comes in again.
struct Probe {
  Place from;
  std::uint64_t round = 0;
};

// From a publishing node to all, to show that its events would arrive.
struct Beacon {
  std::uint64_t epoch = 0;
  std::size_t tree = 0;
  std::size_t trees = 1;
};

struct Event {
  // The nodes for which this stands in for the cluster's copy. It may reach others, which drop it.
  std::vector<StreamId> recipients;
  broker::Message message;
};

using Packet = std::variant<Request, Standing, Probe, Beacon, Event>;
std::string write_packet(const Packet& packet);
// An event points into `body`.
std::optional<Packet> read_packet(std::string_view body);

// A node's entry in the cluster: what it can be sent through the fabric, and by whom.
struct Offer {
  StreamId stream = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t epoch = 0;
  std::set<StreamId> hears;      // The nodes whose beacons of that epoch arrive.
  std::vector<Prefix> prefixes;  // Installed; in order, and disjoint.
};
std::string write_offer(const Offer& offer);
std::optional<Offer> read_offer(std::string_view bytes);

}  // namespace weir::fabric
