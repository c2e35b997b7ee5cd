#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "broker/outbox.h"
#include "broker/subscription_index.h"
#include "store/transaction.h"

namespace weir::broker {

// A request to bring spilled messages back into memory.
struct QueueRead {
  SessionId session = 0;
  ChannelId channel = 0;
  Sequence after = 0;
  Sequence last = 0;  // The queue's newest record when the request was made.
};

// One group commit. Sessions and retained topics are only named here, and are written as they stand
// when it is sealed, so one that changes often is written once.
struct Group {
  store::Transaction transaction;
  std::vector<SessionId> sessions;
  std::set<std::string, std::less<>> retained_topics;
  std::vector<std::function<void()>> callbacks;
  std::size_t bytes = 0;
  bool awaited = false;

  bool empty() const {
    return transaction.empty() && sessions.empty() && retained_topics.empty() && !awaited;
  }
};

// Collects what must reach the disk, and knows how far the disk has come.
class Journal {
 public:
  // Logs the message for those recipients that need it, and returns the record's size.
  std::size_t append(Sequence sequence, const Message& message, std::span<const Recipient> recipients);
  void change(store::Change change);
  void release(store::QueueId queue, Sequence through) {
    open_.transaction.releases.push_back({queue, through});
  }
  void note_record(Session& session);
  void note_progress(Session& session);
  void note_retained(std::string_view topic, std::size_t bytes);
  void on_durable(std::function<void()> callback);

  // The commit that will hold everything so far; asking makes it start without delay.
  CommitNumber await() {
    open_.awaited = true;
    return sealed_ + 1;
  }

  const Group& open() const { return open_; }
  // Only one group may be sealed and not yet durable.
  Group seal();
  void on_committed();

  CommitNumber durable() const { return durable_; }
  std::size_t backlog_bytes() const { return open_.bytes + sealed_bytes_; }
  bool refuses() const { return failing || out_of_space; }

  bool failing = false;  // The last commit failed, and will be tried again.
  bool out_of_space = false;
  std::vector<QueueRead> reads;

 private:
  void note(const Session& session);

  Group open_;
  std::size_t sealed_bytes_ = 0;
  CommitNumber sealed_ = 0;
  CommitNumber durable_ = 0;
};

}  // namespace weir::broker
