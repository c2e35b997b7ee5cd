#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "broker/message.h"
#include "match/topic_trie.h"

namespace weir::broker {

// The last retained message of each topic.
class Retained {
 public:
  struct Kept {
    SharedMessage message;
    std::uint64_t order = 0;
    std::string stored_key;  // Of its record, once it has one. The topic's later messages keep it.
  };

  // Whether keeping `message` would stay within `limit` bytes, or at least take no more than now.
  bool has_room(const Message& message, std::uint64_t limit);
  // An empty payload removes the topic's message.
  void keep(const Message& message, std::string_view stored_key = {});
  const Message* find(std::string_view topic);
  Kept* entry(std::string_view topic);
  // The stored keys of the topics that have been removed since the last call.
  std::vector<std::string> take_unused_keys() { return std::exchange(unused_keys_, {}); }
  // Oldest first. Adds the topic levels that it looked at to `steps`.
  std::vector<SharedMessage> matching(std::string_view filter, std::uint64_t& steps);
  // In any order, with those whose topics start with '$'.
  std::vector<SharedMessage> all();
  Timestamp next_expiry() const { return expiring_.empty() ? kNever : expiring_.begin()->first; }
  // Returns the topics that were removed.
  std::vector<std::string> expire(Timestamp now);

  std::size_t count() const { return count_; }
  std::size_t bytes() const { return bytes_; }

 private:
  void forget(const Message& message);

  match::TopicTrie<Kept> trie_;
  std::set<std::pair<Timestamp, std::string_view>> expiring_;
  std::map<std::string, std::size_t>
      dollar_roots_;  // Topics under each first level that no wildcard matches.
  std::vector<std::string> unused_keys_;
  std::uint64_t next_order_ = 0;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace weir::broker
