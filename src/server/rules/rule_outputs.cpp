#include "server/rules/rule_outputs.h"

#include "base/log.h"
#include "dataflow/rule_graph.h"

namespace weir::server {
namespace {
constexpr std::size_t kMaxPayloadBytes = std::size_t{255} << 20;
constexpr std::size_t kRememberedTargets = 4096;
}  // namespace

void RuleOutputs::publish(std::string_view topic, std::string_view payload, std::uint8_t qos, bool retain) {
  if (payload.size() > kMaxPayloadBytes)
    return log::error("a rule's row for {} is too large for MQTT", topic);
  if (messages_.empty()) texts_.reset();
  messages_.push_back(
      {.topic = texts_.copy(topic), .payload = texts_.copy(payload), .qos = qos, .retain = retain});
  durable_ |= qos > 0 || retain;
}

bool RuleOutputs::allows(SinkState& state, const dataflow::Output& output) const {
  if (state.allowed.contains(output.target)) return true;
  if (state.allowed.size() >= kRememberedTargets) state.allowed.clear();
  const Result<void> allowed =
      check_target(output.flow, output.flow.plan().sinks[output.sink], output.target);
  if (!allowed) log::error("rule {} dropped a row: {}", output.flow.name(), allowed.error().message);
  if (allowed) state.allowed.emplace(output.target);
  return allowed.has_value();
}

void RuleOutputs::on_output(const dataflow::Output& output) {
  if (!output.flow.plan().replicated.empty()) {
    const SinkName name{output.flow.name(), output.sink};
    if (muted)
      return owed_[name].push_back(
          {std::string(output.target), std::string(output.body), std::string(output.header)});
    ++sent_[name];
  }
  if (muted) return;
  const plan::Sink& sink = output.flow.plan().sinks[output.sink];
  if (sink.kind == plan::Sink::Kind::Topic) return publish(output.target, output.body, sink.qos, sink.retain);

  const auto [entry, is_new] = sinks_.try_emplace(&sink);
  SinkState& state = entry->second;
  if (is_new)
    state.options = connectors::read_sink_options(sink).value();  // Checked when the rule was created.
  if (!allows(state, output)) return;
  durable_ = true;
  const std::string bytes =
      std::visit([&](auto& kind) { return kind.frame(output.header, output.body); }, state.options);
  parcels_.add(output.flow.name(), state.options, output.target, bytes);
}

void RuleOutputs::forget_sent(const SinkName& sink, std::uint64_t rows) {
  std::deque<Owed>& owed = owed_[sink];
  owed.erase(owed.begin(),
             owed.begin() + static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(rows, owed.size())));
}

void RuleOutputs::send_owed(const dataflow::Program& program) {
  for (const auto& [sink, rows] : std::exchange(owed_, {})) {
    const auto rule = program.objects().find(dataflow::object_key(sql::ObjectKind::Rule, sink.first));
    if (rule == program.objects().end() || sink.second >= rule->second.flow->plan().sinks.size()) continue;
    for (const Owed& row : rows)
      on_output({*rule->second.flow, sink.second, row.target, row.body, row.header, {}});
  }
}

void RuleOutputs::on_rejected(const dataflow::Flow& flow, const dataflow::Rejection& rejection) {
  if (!muted) publish(dataflow::rejected_topic(flow.name()), rejection.to_json(), 0, false);
}

void RuleOutputs::move_into(broker::Commit& commit, connectors::Outbox& outbox) {
  commit.messages = std::exchange(messages_, {});
  if (!parcels_.empty()) outbox.add_to(commit, std::exchange(parcels_, {}));
  durable_ = false;
}

}  // namespace weir::server
