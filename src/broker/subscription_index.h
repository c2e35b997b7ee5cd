#pragma once

#include <map>
#include <string>
#include <vector>

#include "broker/session.h"
#include "match/topic_trie.h"

namespace weir::broker {

struct Recipient {
  enum class Placement : std::uint8_t { kSend, kMemory, kSpill, kDrop };

  bool is_logged() const { return handling.qos > 0 && (session->durable || placement == Placement::kSpill); }

  Session* session = nullptr;
  Handling handling;
  Placement placement = Placement::kSend;
  ChannelId channel = 0;  // Of its queue.
};

struct SharedGroup {
  std::vector<Subscription*> members;
  std::size_t turn = 0;
  std::uint64_t stamp = 0;  // Of the last message that passed its content filter.
};

struct Matches {
  std::vector<const Subscription*> passed;  // Set beforehand: those whose content filter is true.
  std::string_view shares;                  // Set beforehand, for a message with an origin.
  std::vector<Recipient> recipients;        // No session twice.
  // Further copies: each shared subscription is owed its own, even in a session that has one already.
  std::vector<Recipient> repeats;
};

// Roughly the memory that a topic or filter takes in a trie.
std::size_t filter_cost(std::string_view path);

// Adds what one matching subscription asks for.
void apply_subscription(const Subscription& subscription, std::uint8_t published_qos, Handling& handling);

// Finds who gets a message. It points to subscriptions that their sessions own.
class SubscriptionIndex {
 public:
  void add(Subscription& subscription);
  void remove(const Subscription& subscription);
  void add_peer(Session& session);
  void remove_peer(Session& session) { std::erase(peers_, &session); }

  // `publisher` may be null. Sessions that may not read the topic are left out.
  void match(const Message& message, const Session* publisher, Matches& matches);

 private:
  using List = std::vector<Subscription*>;
  struct Subscribers {
    List direct;
    std::map<std::string, SharedGroup, std::less<>> groups;
  };

  static const Subscription* choose(SharedGroup& group, const Message& message, const Matches& matches);
  void include_direct(const Subscription& subscription, const Message& message, const Session* publisher,
                      Matches& matches) const;
  void include_passed(const Message& message, const Session* publisher, Matches& matches);
  void include_peers(Matches& matches) const;
  Recipient& recipient_for(Session& session, std::vector<Recipient>& recipients) const;

  match::TopicTrie<Subscribers> trie_;  // Without content filters.
  std::map<std::string, SharedGroup> filtered_groups_;
  std::vector<const Subscription*> chosen_;
  std::vector<Session*> peers_;
  std::uint64_t stamp_ = 0;
};

}  // namespace weir::broker
