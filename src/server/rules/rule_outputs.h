#pragma once

#include <set>

#include "connectors/outbox.h"
#include "dataflow/outputs.h"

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
};

}  // namespace weir::server
