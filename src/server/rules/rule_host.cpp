#include "server/rules/rule_host.h"

#include "base/check.h"
#include "base/log.h"
#include "connectors/bridge_route.h"
#include "format/capture.h"
#include "mqtt/topic.h"
#include "server/cluster/rules/cluster_rules.h"
#include "server/rules/message_input.h"
#include "server/rules/offload.h"
#include "server/rules/rule_policy.h"

namespace weir::server {
namespace {

// Reached only under load, when it gives each of thousands of rules several messages at a time.
constexpr std::size_t kBatchMessages = 32'768;
constexpr std::size_t kMaxUnwrittenJournal = std::size_t{256} << 10;
constexpr Micros kJournalDelay = kSecond;
// With this much waiting for the disk the rules stop, which in turn holds their publishers.
constexpr std::size_t kMaxStoreBacklog = std::size_t{64} << 20;
// A checkpoint goes at the disk's pace, so that acknowledgements do not queue behind it.
constexpr std::size_t kMaxCheckpointBacklog = std::size_t{2} << 20;
constexpr Micros kLongestWaitForClock = kMinute;
constexpr Micros kRetryDelay = 5 * kMillisecond;

}  // namespace

RuleHost::RuleHost(broker::LocalBroker& broker, const Setup& setup, const std::function<void()>& ready)
    : broker_(broker),
      allow_(make_allow_list(setup)),
      workers_(static_cast<std::size_t>(setup.options.threads), ready),
      launcher_(programs::make_launcher(setup.config.operators, ready)),
      program_(outputs_, program_options()),
      udp_(program_.engine(), setup.config.offload, ready),
      store_(program_, outputs_),
      elasticity_(static_cast<int>(workers_.size()), setup.options.data_folder) {
  if (setup.config.cluster) program_.engine().set_node(setup.config.cluster->node);
  outputs_.check_target = std::bind_front(&RuleHost::check_target, this);
}

dataflow::ProgramOptions RuleHost::program_options() {
  return {
      .planning = {.hosting = {.launcher = launcher_, .blocks = false}},
      .check_plan = [this](const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted) -> Result<void> {
        WEIR_TRY(check_nodes(plan, kind, trusted));
        WEIR_TRY(check_plan(plan, kind, trusted, *allow_, *outbox_));
        return kind == dataflow::Flow::Kind::Query ? Result<void>{} : udp_.check(plan);
      },
      .check_untrusted_file = [this](const std::string& path) { return allow_->check_file(path); },
      .runs_elsewhere = std::bind_front(&RuleHost::runs_elsewhere, this)};
}

Result<void> RuleHost::check_target(const dataflow::Flow& flow, const plan::Sink& sink,
                                    std::string_view target) const {
  if (!program_.objects().at(dataflow::object_key(sql::ObjectKind::Rule, flow.name())).file.empty())
    return {};
  return check_row_target(sink, target, *allow_);
}

Result<std::unique_ptr<RuleHost>> RuleHost::open(broker::LocalBroker& broker, const Setup& setup,
                                                 Timestamp now, std::function<void()> ready) {
  std::unique_ptr<RuleHost> host(new RuleHost(broker, setup, ready));
  auto secrets = WEIR_TRY(load_secrets(setup.config));
  host->outbox_ =
      WEIR_TRY(connectors::Outbox::open(broker, {setup.config.limits.sink_queue_size, std::move(secrets)}));
  host->outputs_.muted = true;
  WEIR_TRY(host->store_.recover(broker));
  host->outputs_.muted = false;
  host->outputs_.send_owed(host->program_);
  host->consumer_ =
      WEIR_TRY(broker.open_consumer({.name = "rules",
                                     .durable = true,
                                     .when_behind = broker::ConsumerOptions::WhenBehind::kPausePublishers,
                                     .ready = std::move(ready)}));
  host->recovered_ = true;

  std::vector<std::string> filters, none;
  host->program_.engine().take_filter_changes(filters, none);
  filters.push_back((setup.config.cluster ? "$local/" : "") + std::string(connectors::kHeartbeatTopic));
  for (const std::string& filter : filters) ++host->filter_users_[filter];
  WEIR_TRY(host->consumer_->set_filters(filters));
  host->table_files_.update(host->program_);

  // These arrived before the stop, so they come before the clocks learn of the time that has passed since.
  while (host->take_messages()) host->commit(false);
  host->follow_clock_back(now);
  host->program_.engine().resume(now);
  if (!host->program_.objects().empty()) host->store_.note_resume(now);
  for (const auto& [key, object] : host->program_.objects()) {
    if (object.flow && object.flow->reads(plan::Source::Kind::File)) host->reload_table(object);
  }
  host->commit(false);
  host->program_.engine().use_workers(host->workers_);
  WEIR_TRY(start_udp(host->udp_, setup.config.offload, broker));
  return host;
}

RuleHost::~RuleHost() {
  if (!recovered_) return;
  while (take_messages()) commit(false);
  udp_.finish(false);
  take_datagrams();
  finish_checkpoint();
  save_detectors(udp_, commit_);
  if (store_.has_changed()) store_.begin_checkpoint(commit_);
  finish_checkpoint();
  commit(true);
  if (const Result<void> synced = broker_.sync(); !synced)
    log::error("the rules' last state was not stored: {}", synced.error().message);
}

Timestamp RuleHost::turn(Timestamp now) {
  serve_streams();
  follow_clock_back(now);
  program_.engine().collect(false);
  const Timestamp next_step = elasticity_.turn(now, workers_.now_ns() / 1000);
  if (broker_.backlog_bytes() > kMaxStoreBacklog || program_.engine().is_behind()) {
    commit(false);
    return now + kRetryDelay;
  }
  // Time passes only when no message waits, so a backlog is never late.
  bool took = take_messages();
  took |= take_datagrams();
  if (!took) {
    if (program_.engine().next_wake() <= now) advance(now);
    reload_tables(now);
  }
  const bool answered = take_answers();
  if (store_.unwritten_bytes() > 0) journal_due_ = std::min(journal_due_, now + kJournalDelay);
  if (store_.wants_checkpoint()) store_.begin_checkpoint(commit_);
  const bool steps = store_.is_checkpointing() &&
                     (broker_.backlog_bytes() < kMaxCheckpointBacklog || store_.is_checkpoint_overdue());
  if (steps) store_.continue_checkpoint(commit_);
  commit(now >= journal_due_);
  serve_streams();

  if (took || answered || steps) return kLongAgo;
  if (store_.is_checkpointing()) return std::min(program_.engine().next_wake(), now + kRetryDelay);
  const bool behind = std::any_of(queries_.begin(), queries_.end(), std::mem_fn(&Query::is_behind)) ||
                      std::any_of(recorders_.begin(), recorders_.end(),
                                  [](const Recorder& each) { return each.stream.is_behind(); });
  // A client that has gone is noticed at the next turn.
  const Timestamp streams_due = behind                                   ? now + kRetryDelay
                                : queries_.empty() && recorders_.empty() ? kNever
                                                                         : now + kSecond;
  return std::min({program_.engine().next_wake(), journal_due_, next_step,
                   table_files_.empty() ? kNever : next_file_poll_, streams_due});
}

bool RuleHost::take_messages() {
  if (!consumer_->take(batch_, kBatchMessages)) return false;
  dataflow::Engine& engine = program_.engine();
  for (const broker::Delivery& delivery : batch_) {
    const broker::Message& message = *delivery.message;
    // Each event loop stamps its own messages, and the rules need one order.
    const dataflow::Input input = to_input(message, std::max(message.arrival, engine.now()));
    ingest(input);
    for (Recorder& recorder : recorders_) {
      const auto matches = [&](const std::string& filter) { return mqtt::matches(filter, message.topic); };
      const bool wanted = message.topic == connectors::kHeartbeatTopic ||
                          std::any_of(recorder.filters.begin(), recorder.filters.end(), matches);
      if (wanted && recorder.stream.takes_more()) {
        format::append_captured(recorder.stream.text(),
                                {input.arrival, message.topic, message.payload, message.qos, input.clears(),
                                 input.link, input.first_arrival});
      }
    }
    acknowledge(commit_, delivery);
  }
  advance(engine.now());
  batch_.clear();
  return true;
}

// What users' programs answer is journaled like a message, so recovery neither needs nor waits for them.
bool RuleHost::take_answers() {
  dataflow::Engine& engine = program_.engine();
  const std::vector<dataflow::ProgramAnswers> all = engine.poll_programs();
  if (!all.empty()) store_.note_advance(engine.now());
  for (const dataflow::ProgramAnswers& answers : all) {
    if (answers.flow->kind() != dataflow::Flow::Kind::Query) store_.note_answers(answers);
    WEIR_CHECK(engine.apply(answers));
  }
  return !all.empty();
}

bool RuleHost::take_datagrams() {
  const udp::Sources::Delivered delivered =
      udp_.deliver([this](const dataflow::Input& input) { ingest(input); });
  if (!delivered.anything) return false;
  // The data path's rows are not in the journal, yet may change the state of rules that read them.
  noted_input_ |= delivered.rows;
  advance(program_.engine().now());
  return true;
}

void RuleHost::ingest(const dataflow::Input& input) {
  noted_input_ |= program_.engine().next_wake() <= input.arrival;
  if (!program_.engine().ingest(input)) return;
  store_.note_input(input);
  noted_input_ = true;
}

void RuleHost::advance(Timestamp now) {
  dataflow::Engine& engine = program_.engine();
  if (std::exchange(noted_input_, false) || engine.next_wake() <= now)
    store_.note_advance(std::max(now, engine.now()));
  engine.advance(now);
}

void RuleHost::commit(bool must_be_durable, std::function<void()> on_durable) {
  store_.note_sent();
  if (must_be_durable || outputs_.is_durable() || !commit_.acknowledgements.empty() ||
      store_.unwritten_bytes() > kMaxUnwrittenJournal) {
    store_.write_journal(commit_);
  }
  if (store_.unwritten_bytes() == 0) journal_due_ = kNever;
  if (on_durable) {
    commit_.on_durable = [first = std::move(commit_.on_durable), then = std::move(on_durable)] {
      if (first) first();
      then();
    };
  }
  outputs_.move_into(commit_, *outbox_);
  if (commit_.messages.empty() && commit_.changes.empty() && commit_.acknowledgements.empty() &&
      !commit_.on_durable)
    return;
  commit_.from = consumer_.get();
  // Topics and sizes have been checked, and nothing else can be refused.
  WEIR_CHECK(broker_.commit(std::exchange(commit_, {})).has_value());
}

void RuleHost::finish_checkpoint() {
  program_.engine().collect(true);
  while (store_.is_checkpointing()) {
    store_.continue_checkpoint(commit_);
    commit(false);
  }
}

void RuleHost::reload_tables(Timestamp now) {
  if (table_files_.empty() || (now < next_file_poll_ && next_file_poll_ <= now + TableFiles::kPeriod)) return;
  next_file_poll_ = now + TableFiles::kPeriod;
  for (const std::string& key : table_files_.poll()) {
    settle(now);
    reload_table(program_.objects().at(key));
  }
}

void RuleHost::reload_table(const dataflow::Object& table) {
  if (!is_at_home(dataflow::object_key(table.kind, table.name))) return;
  store_.note_advance(program_.engine().now());
  const Result<void> filled = program_.fill_table(table);
  if (!filled) return log::error("table {} keeps its rows: {}", table.name, filled.error().message);
  store_.note_table(table);
  if (cluster_) cluster_->publisher().put_rows(table, wall_now());
  log::info("table {} was read again", table.name);
}

// Arrival times never go back, so without this a clock that was once far ahead would stop time until then.
void RuleHost::follow_clock_back(Timestamp now) {
  dataflow::Engine& engine = program_.engine();
  if (engine.now() - now < kLongestWaitForClock) return;
  log::warning(
      "the clock has gone back from {}; windows and timers that began then still wait for their times",
      format_time(engine.now()));
  engine.rewind(now);
  store_.note_rewind(now);
}

void RuleHost::serve_streams() {
  std::erase_if(queries_, [this](Query& query) {
    if (query.flush()) return false;
    if (query.flow().reads(plan::Source::Kind::Topic)) program_.engine().remove(query.flow());
    follow_engine_filters();
    return true;
  });
  std::erase_if(recorders_, [this](Recorder& recorder) {
    if (recorder.stream.flush()) return false;
    change_filters({}, recorder.filters);
    return true;
  });
}

void RuleHost::change_filters(std::span<const std::string> add, std::span<const std::string> remove) {
  std::vector<std::string> added, removed;
  std::copy_if(add.begin(), add.end(), std::back_inserter(added),
               [this](const std::string& filter) { return ++filter_users_[filter] == 1; });
  std::copy_if(remove.begin(), remove.end(), std::back_inserter(removed),
               [this](const std::string& filter) { return --filter_users_[filter] == 0; });
  for (const std::string& filter : removed) filter_users_.erase(filter);
  if (!added.empty() || !removed.empty()) WEIR_CHECK(consumer_->change_filters(added, removed).has_value());
}

void RuleHost::follow_engine_filters() {
  std::vector<std::string> added, removed;
  program_.engine().take_filter_changes(added, removed);
  change_filters(added, removed);
  udp_.follow();
}

void RuleHost::record(std::vector<std::string> filters, std::shared_ptr<net::HttpReply> reply,
                      Timestamp now) {
  settle(now);
  change_filters(filters, {});
  // Tables start from retained messages, so a capture does too.
  std::string retained;
  for (auto filter = filters.begin(); filter != filters.end(); ++filter) {
    for (const broker::SharedMessage& message : broker_.retained(*filter)) {
      const auto has_it = [&](const std::string& earlier) { return mqtt::matches(earlier, message->topic); };
      if (std::any_of(filters.begin(), filter, has_it)) continue;
      format::append_captured(
          retained, {program_.engine().now(), message->topic, message->payload, message->qos, true});
    }
  }
  recorders_.push_back({std::move(filters), HttpStream(std::move(reply), std::move(retained))});
}

}  // namespace weir::server
