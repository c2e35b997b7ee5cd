#pragma once

#include <map>
#include <memory>
#include <shared_mutex>
#include <span>
#include <vector>

#include "base/result.h"
#include "broker/session.h"
#include "match/topic_trie.h"

namespace weir::match {
struct ContentFilter;
}

namespace weir::broker {

struct ContentSet;
using ContentSets = std::vector<std::shared_ptr<ContentSet>>;

// The subscriptions that have content filters, in one ContentSet for each topic filter and, under an ACL,
// each user. So a user's conditions never run on a message that the ACL hides from that user, and their cost
// tells nothing of it.
class ContentIndex {
 public:
  ContentIndex();
  ~ContentIndex();

  bool empty() const { return count_ == 0; }
  // Roughly the memory of the sets.
  std::size_t bytes() const { return bytes_; }

  // Waits for `readers`. The filter matches nothing until bind() says whose it is.
  Result<FilterId> add(const Session& owner, std::string_view topic_filter,
                       const match::ContentFilter& filter);
  void bind(const Subscription& subscription, bool is_replacement);
  void remove(const Subscription& subscription);
  // For a job that has finished with the set.
  void release(ContentSet& set);

  FilterId last_id() const { return last_id_; }
  std::vector<const Subscription*> added_after(FilterId id, bool only_replacements) const;

  void find_sets(std::string_view topic, ContentSets& sets);
  // Appends the filters that pass. False, with only some of them, if that would cost more than `budget`.
  // Adds what it cost to `work`, in the units of State::work.
  bool match(const Message& message, const ContentSets& sets, std::uint64_t budget,
             std::vector<FilterId>& ids, std::uint64_t& work);
  // Leaves out those that have been removed.
  void resolve(std::span<const FilterId> ids, std::vector<const Subscription*>& subscriptions) const;

  // Removes the messages that do not pass.
  void keep_passing(const match::ContentFilter& filter, std::vector<SharedMessage>& messages,
                    std::uint64_t& work);

  // Held by a thread that reads a set without the broker's lock, for one task at a time.
  std::shared_mutex readers;

 private:
  struct Workspace;

  using SetsByUser = std::map<std::string, std::shared_ptr<ContentSet>>;
  struct Filters;

  void purge(ContentSet& set);
  void recount(ContentSet& set);

  match::TopicTrie<SetsByUser> sets_;
  std::unique_ptr<Filters> filters_;
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  FilterId last_id_ = 0;
  std::unique_ptr<Workspace> workspace_;
};

}  // namespace weir::broker
