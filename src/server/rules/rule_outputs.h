#pragma once

#include <deque>
#include <set>

#include "connectors/outbox.h"
#include "dataflow/program.h"

namespace weir::server {

// Gathers what rules send, for the next commit.
class RuleOutputs final : public dataflow::Outputs {
 public:
  void on_rows(const dataflow::Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_output(const dataflow::Output& output) override;
  void on_rejected(const dataflow::Flow& flow, const dataflow::Rejection& rejection) override;

  // Whether any of it may be stored, so that the journal that caused it must be too.
  bool is_durable() const { return durable_; }
  // The commit's messages point into this until the next output.
  void move_into(broker::Commit& commit, connectors::Outbox& outbox);
  void forget_flows() { sinks_.clear(); }

  // Replicas give their output after its input has been journaled, so the journal also counts the rows that
  // each of their rules' sinks has sent. Those that running it again gives beyond that count are still owed.
  using SinkName = std::pair<std::string, std::size_t>;
  std::map<SinkName, std::uint64_t> take_sent() { return std::exchange(sent_, {}); }
  void forget_sent(const SinkName& sink, std::uint64_t rows);
  void send_owed(const dataflow::Program& program);

  bool muted = false;  // While the journal is run again.
  // Asked before a file or URL is written; the answer is kept for a while.
  std::function<Result<void>(const dataflow::Flow& flow, const plan::Sink& sink, std::string_view target)>
      check_target;

 private:
  struct SinkState {
    connectors::SinkOptions options;
    std::set<std::string, std::less<>> allowed;
  };
  void publish(std::string_view topic, std::string_view payload, std::uint8_t qos, bool retain);
  bool allows(SinkState& state, const dataflow::Output& output) const;

  Arena texts_;
  std::vector<broker::Message> messages_;
  connectors::OutboxBatch parcels_;
  std::map<const plan::Sink*, SinkState> sinks_;
  bool durable_ = false;

  struct Owed {
    std::string target, body, header;
  };
  std::map<SinkName, std::uint64_t> sent_;
  std::map<SinkName, std::deque<Owed>> owed_;
};

}  // namespace weir::server
