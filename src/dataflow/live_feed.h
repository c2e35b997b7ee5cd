#pragma once

#include <set>

#include "dataflow/flow.h"
#include "dataflow/reader_set.h"

namespace weir::dataflow {

class LiveFeed;

// Another server that forwards its messages with their first arrival times. Time at the feeds that it has
// reached waits for it, until it has been silent for `max_wait`.
struct Link {
  std::string name;
  Timestamp frontier = kLongAgo;  // It has sent all that arrived before this.
  Timestamp heard = kLongAgo;
  Micros max_wait = 0;
  std::set<LiveFeed*> feeds;
  std::set<std::pair<Timestamp, LiveFeed*>> blocked = {};  // Each until the frontier reaches that time.

  bool frees_a_feed() const { return !blocked.empty() && blocked.begin()->first <= frontier; }
  Timestamp time_at(Timestamp now) const { return now < heard + max_wait ? frontier : now; }
};

// A feed of messages, with the readers that share it.
class LiveFeed {
 public:
  LiveFeed(std::string key, const plan::Source& source);
  LiveFeed(LiveFeed&&) = delete;
  ~LiveFeed();

  void add(Reader& reader);
  void remove(Reader& reader);
  const std::vector<Reader*>& readers() const { return readers_.all(); }

  const std::string& key() const { return key_; }
  const std::string& filter() const { return filter_; }
  const std::string& node() const { return node_; }
  SourceClock& clock() { return feed_->clock(); }
  // Whether its messages teach its decoder something.
  bool remembers() const { return remembers_; }

  bool follows(const Link& link) const {
    return std::find(links_.begin(), links_.end(), &link) != links_.end();
  }
  void follow(Link& link);
  // The time that its clock goes by, and the reverse.
  Timestamp held(Timestamp now) const;
  Timestamp when_held_reaches(Timestamp time) const;
  const Link* holding_link(Timestamp now) const;

  // Hands the waiting messages to the readers, and adds to `touched` those that took rows.
  void deliver(Timestamp now, operators::Turn& turn, format::Decoded& decoded, std::vector<Reader*>& touched);

  void set_due(Reader& reader, Timestamp due);
  // When a reader next has work to do if no message comes.
  Timestamp next_wake() const;
  // Tells its links which frontier would bring that forward.
  void wait_for_links();
  void add_due_readers(Timestamp now, std::vector<Reader*>& out);

  void save(ByteWriter& out) const;
  void load(ByteReader& in);

  std::vector<Envelope> waiting;
  Timestamp wake = kNever;  // As the engine has it on file. It is too early if a link has been heard since.
  int chained_readers = 0;
  std::size_t stateful_readers = 0;
  const Flow* table = nullptr;  // If it fills one.

 private:
  void make_decoder();
  Timestamp next_due_time() const;

  std::string key_;
  std::string filter_;
  std::string node_;
  std::shared_ptr<const format::Settings> settings_;
  std::shared_ptr<Feed> feed_;
  std::unique_ptr<format::MessageDecoder> decoder_;
  ReaderSet readers_;
  std::set<std::pair<Timestamp, Reader*>> due_;
  std::vector<Link*> links_;
  Timestamp blocked_until_ = kNever;  // As its links have it on file.
  bool remembers_ = false;
};

}  // namespace weir::dataflow
