#pragma once

#include <list>

#include "dataflow/worker_pool.h"
#include "programs/launcher.h"
#include "server/allow.h"
#include "server/options.h"
#include "server/rules/elasticity.h"
#include "server/rules/query.h"
#include "server/rules/rule_outputs.h"
#include "server/rules/rule_store.h"
#include "server/rules/table_files.h"
#include "udp/sources.h"

namespace weir::cluster {
struct Definition;
}

namespace weir::server {

class ClusterRules;

// A server's rules, between the broker and the engine. It has no thread and takes the time as an argument:
// one caller at a time drives it.
class RuleHost {
 public:
  // Recovers the rules and handles the messages that they were owed. `ready` says that turn() has work.
  static Result<std::unique_ptr<RuleHost>> open(broker::LocalBroker& broker, const Setup& setup,
                                                Timestamp now, std::function<void()> ready);
  // Writes a last checkpoint.
  ~RuleHost();

  // Does a bounded piece of work, and returns when the next is due: at once, later, or kNever.
  Timestamp turn(Timestamp now);

  // Takes new settings and rule files. On failure nothing changes.
  Result<void> configure(const Setup& setup, std::span<const dataflow::Script> files, Timestamp now);
  // POST /api/v1/sql. Changes are answered once they are durable.
  void run_sql(std::string text, std::shared_ptr<net::HttpReply> reply, Timestamp now);
  // Streams a capture of what the rules are given, in their order.
  void record(std::vector<std::string> filters, std::shared_ptr<net::HttpReply> reply, Timestamp now);

  // In a cluster, before configure(). adopt() then takes on what other nodes have defined.
  Result<void> join(ClusterRules& cluster, Timestamp now);
  void adopt(Timestamp now);
  const ClusterRules* cluster() const { return cluster_; }

  connectors::Outbox& outbox() { return *outbox_; }
  const dataflow::Program& program() const { return program_; }
  dataflow::Program& program() { return program_; }
  const connectors::Outbox& outbox() const { return *outbox_; }
  const Elasticity& elasticity() const { return elasticity_; }
  udp::Sources& udp() { return udp_; }
  std::uint64_t checkpoints() const { return store_.checkpoints(); }

 private:
  struct Recorder {
    std::vector<std::string> filters;
    HttpStream stream;
  };
  RuleHost(broker::LocalBroker& broker, const Setup& setup, const std::function<void()>& ready);
  dataflow::ProgramOptions program_options();
  Result<void> check_target(const dataflow::Flow& flow, const plan::Sink& sink,
                            std::string_view target) const;

  bool take_messages();
  bool take_answers();
  bool take_datagrams();
  void ingest(const dataflow::Input& input);
  void advance(Timestamp now);
  void commit(bool must_be_durable, std::function<void()> on_durable = {});
  void finish_checkpoint();
  void reload_tables(Timestamp now);
  void reload_table(const dataflow::Object& table);
  void follow_clock_back(Timestamp now);
  void serve_streams();
  void change_filters(std::span<const std::string> add, std::span<const std::string> remove);
  void follow_engine_filters();

  // Brings the rules to a point at which they can be changed.
  void settle(Timestamp now);
  Result<std::vector<dataflow::Change>> apply(const dataflow::Edit& edit);
  Result<std::vector<dataflow::Change>> apply_here(const dataflow::Edit& edit);
  void set_paused(const dataflow::Object& rule, bool paused);
  void seed_table(const dataflow::Flow& table);
  Result<void> execute(const dataflow::Script& script, const sql::Statement& statement, std::string& answer);
  Result<void> start_query(const dataflow::Script& script, const sql::Statement& statement,
                           const std::shared_ptr<net::HttpReply>& reply, std::string& answer);

  bool runs_elsewhere(const dataflow::Flow& flow) const;
  Result<void> adopt_all(std::span<const cluster::Definition* const> definitions);
  void adopt_condition(const dataflow::Object& object, const cluster::Definition& definition);
  bool is_at_home(const std::string& key) const;
  void keep_other_nodes_files(dataflow::Edit& edit) const;
  Result<void> check_nodes(const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted);

  broker::LocalBroker& broker_;
  std::shared_ptr<const AllowList> allow_;
  connectors::Secrets secrets_;
  std::unique_ptr<connectors::Outbox> outbox_;
  RuleOutputs outputs_;
  dataflow::WorkerPool workers_;
  std::shared_ptr<programs::ProcessLauncher> launcher_;
  dataflow::Program program_;
  udp::Sources udp_;
  RuleStore store_;
  Elasticity elasticity_;
  TableFiles table_files_;
  std::list<Query> queries_;
  std::list<Recorder> recorders_;
  std::map<std::string, int> filter_users_;
  std::unique_ptr<broker::Consumer> consumer_;

  std::vector<broker::Delivery> batch_;
  broker::Commit commit_;
  bool noted_input_ = false;
  Timestamp journal_due_ = kNever;
  Timestamp next_file_poll_ = 0;
  std::uint64_t queries_started_ = 0;
  bool recovered_ = false;

  ClusterRules* cluster_ = nullptr;
  std::map<std::string, Timestamp> adopted_rows_;  // The stamp of each file table's.
  std::string forward_to_;                         // The node whose file the last statement reads.
};

}  // namespace weir::server
