#pragma once

#include <map>

#include "dataflow/live_feed.h"
#include "dataflow/rule_graph.h"
#include "match/topic_trie.h"
#include "operators/replicas/workers.h"

namespace weir::dataflow {

// A message for the flows.
struct Input {
  std::string_view topic;
  std::string_view payload;
  Timestamp arrival = 0;
  bool stored = false;          // A retained message from before: only tables take it,
  std::string_view table;       // or only this one.
  std::string_view link;        // The server that forwarded it,
  Timestamp first_arrival = 0;  // and when it arrived there.
  std::uint64_t line = 0;       // In a capture.
  bool ahead = false;           // Its link has older messages still to send.
  std::string_view node;        // Of the cluster, unless it was published on this one.

  // No stored message is empty. One that is, has just been published to clear a retained one: tables lose
  // that topic's rows, and streams take it like any other.
  bool clears() const { return stored && payload.empty(); }
};

// What a user's program has answered to some of the rows that wait for it.
struct ProgramAnswers {
  Flow* flow = nullptr;
  std::size_t index = 0;  // Among its plan's user_operators.
  std::string bytes;
};

// Runs flows over messages and time, on one thread. The same calls always give the same results, and where
// the messages are cut into batches changes none of the rows.
class Engine final : public Outputs {
 public:
  static constexpr int kMaxHops = 16;
  // Flows are made with the engine as their Outputs, so that what one publishes reaches the others.
  explicit Engine(Outputs& outputs) : outputs_(outputs) {}

  // Only between advance() and the next ingest(), and with everything collected.
  void add(Flow& flow);
  void remove(Flow& flow);
  // Sets going what needs no message to start: the wait for a table's keys.
  void start(Flow& flow);
  void set_paused(Flow& flow, bool paused);
  // Lets the flows that watch a table see that it has changed.
  void on_table_changed(const operators::Operator& table);

  // Its text must live until the next advance(). Returns whether state may depend on it.
  bool ingest(const Input& input);
  // Handles what has been ingested, and the timers due by `now`.
  void advance(Timestamp now);
  // The same, after a time in which nothing was listening.
  void resume(Timestamp now);
  // Takes every clock back to `now`, after the system's clock was ahead. Timers that are set keep their
  // times.
  void rewind(Timestamp now);
  // Ends the topics, for a replay.
  void finish(Timestamp until);

  // Replicated operators then work on these, and their output comes with a later collect().
  void use_workers(operators::Workers& workers);
  // Passes on what replicas have finished. With `all`, waits until they have nothing left.
  void collect(bool all);
  // Whether some flow's replicas have so much to do that input should wait.
  bool is_behind() const;

  // For users' operators that do not block: hands their programs the rows that wait, and gives what has come
  // back. That is an input like a message, and must be applied before the next poll.
  std::vector<ProgramAnswers> poll_programs();
  // False if they are not answers to the rows that wait.
  bool apply(const ProgramAnswers& answers);

  const std::vector<Flow*>& udp_flows() const { return udp_flows_; }
  Timestamp now() const { return now_; }
  Timestamp next_wake() const { return wakes_.empty() ? kNever : wakes_.begin()->first; }
  RuleGraph& graph() { return graph_; }
  operators::Turn& turn() { return turn_; }
  // This node of a cluster. Without one, `node` pins nothing. Set it before adding a flow.
  const std::string& node() const { return node_; }
  void set_node(std::string node) { node_ = std::move(node); }
  Micros max_wait() const { return max_wait_; }
  void set_max_wait(Micros max_wait);

  // The topic filters that have come to be read, or ceased to be, since it was last asked.
  void take_filter_changes(std::vector<std::string>& added, std::vector<std::string>& removed);

  // Clocks, links and what decoders have learnt. Loading comes after the flows are added.
  void save(ByteWriter& out) const;
  void load(ByteReader& in);

  void on_rows(const Flow& flow, std::span<const Value* const> columns, std::size_t rows,
               Arena& arena) override;
  void on_output(const Output& output) override;
  void on_rejected(const Flow& flow, const Rejection& rejection) override;

 private:
  struct Chained {
    const Flow* from = nullptr;
    std::string topic, payload;
  };
  static std::string feed_key(const Flow& flow, const plan::Source& source);
  void attach(Reader& reader);
  void detach(Reader& reader);
  // In a server, which has workers, a bare SELECT only looks on and must not slow the rules.
  bool is_exact_for(const Flow& reader) const { return reader.kind() != Flow::Kind::Query || !workers_; }
  void update_chaining(const Flow& flow);
  void set_chained(const Flow& flow, bool chained);

  void count_subscription(const LiveFeed& feed, int change);
  bool is_from_its_node(const Input& input, const LiveFeed& feed) const;
  bool route(const Input& input);
  Link* find_link(std::string_view name);
  void advance_borrowers(LiveFeed& feed);
  void catch_up(Timestamp now);
  void flush();
  void deliver_waiting();
  void deliver_chained();
  void chain(const Flow& from, std::string_view topic, std::string_view payload);
  bool has_wake_by(Timestamp until);
  void run_timers(Timestamp until);
  void advance_flow(Flow& flow);
  void schedule(Flow& flow);
  void schedule(LiveFeed& feed);
  void resume_flow(Flow& flow);
  void set_up_replicas(const Flow& flow);
  void finish_flow(Flow& flow, Timestamp until, std::set<const Flow*>& finished);

  Outputs& outputs_;
  operators::Turn turn_;
  format::Decoded decoded_;
  Timestamp now_ = kLongAgo;
  Micros max_wait_ = kHour;

  std::map<std::string, Link, std::less<>> links_;
  std::map<std::string, LiveFeed, std::less<>> feeds_;
  match::TopicTrie<std::vector<LiveFeed*>> routes_;
  std::string node_;
  std::map<std::string, int> subscriptions_, filter_changes_;
  std::vector<Flow*> flows_, udp_flows_;
  std::multimap<const operators::Operator*, Flow*> watchers_;
  RuleGraph graph_;
  std::set<const Flow*> read_flows_;     // Something may read their output.
  std::set<const Flow*> chained_flows_;  // A rule or table may, so each moment is taken in turn.

  std::set<std::pair<Timestamp, std::string_view>> wakes_;  // By feed key.
  std::vector<LiveFeed*> matched_, waiting_;
  std::set<Link*> moved_links_;
  std::vector<Reader*> touched_;
  std::vector<Chained> chained_;
  bool chaining_ = false;

  operators::Workers* workers_ = nullptr;
  std::set<Flow*> busy_flows_;
  std::vector<Flow*> program_flows_;
};

}  // namespace weir::dataflow
