// The half of RuleHost that carries out statements.
#include "base/log.h"
#include "dataflow/listing.h"
#include "server/cluster/rules/cluster_rules.h"
#include "server/rules/rule_host.h"
#include "server/rules/rule_policy.h"
#include "server/rules/rule_report.h"

namespace weir::server {
namespace {

using Kind = sql::Statement::Kind;
constexpr std::size_t kMaxQueries = 64;
constexpr int kMaxSettlingBatches = 4;

std::string outcome_of(const dataflow::Change& change) {
  constexpr const char* kResults[] = {"created", "replaced", "dropped"};
  return kResults[static_cast<int>(change.result)];
}

std::string describe(const dataflow::Change& change) {
  const char* state = !change.kept_state   ? ""
                      : *change.kept_state ? ", and kept its state"
                                           : ", and reset its state, since its stateful part changed";
  return fmt::format("{} {} {}{}", outcome_of(change), dataflow::name_of(change.kind), change.name, state);
}

JsonObject result_line(sql::ObjectKind kind, const std::string& name, std::string_view result) {
  return JsonObject().add("result", result).add("kind", dataflow::name_of(kind)).add("name", name);
}

// Rows on their way to a file are soon written; a webhook's, perhaps from an earlier definition, may wait for
// ever.
bool abandons_queue(const dataflow::Object& object) {
  const auto writes = [](const plan::Sink& sink) { return sink.kind == plan::Sink::Kind::File; };
  const auto posts = [](const plan::Sink& sink) { return sink.kind == plan::Sink::Kind::Url; };
  return object.kind == sql::ObjectKind::Rule && (std::ranges::any_of(object.flow->plan().sinks, posts) ||
                                                  std::ranges::none_of(object.flow->plan().sinks, writes));
}

}  // namespace

void RuleHost::settle(Timestamp now) {
  finish_checkpoint();
  take_datagrams();
  // What was published before the statement came is handled before it.
  for (int batches = 0; batches < kMaxSettlingBatches; ++batches) {
    if (!take_messages()) {
      advance(now);
      break;
    }
    commit(false);
  }
  // What replicas finish may set timers that are due already.
  dataflow::Engine& engine = program_.engine();
  for (engine.collect(true); engine.next_wake() <= engine.now(); engine.collect(true)) advance(engine.now());
  commit(false);
}

Result<std::vector<dataflow::Change>> RuleHost::apply(const dataflow::Edit& edit) {
  std::vector<dataflow::Change> changes = WEIR_TRY(apply_here(edit));
  if (cluster_) WEIR_TRY(cluster_->publisher().put_changes(program_, changes, wall_now()));
  return changes;
}

void RuleHost::set_paused(const dataflow::Object& rule, bool paused) {
  store_.note_advance(program_.engine().now());
  store_.note_pause(dataflow::object_key(rule.kind, rule.name), paused);
  program_.engine().set_paused(*rule.flow, paused);
  udp_.follow();
}

Result<std::vector<dataflow::Change>> RuleHost::apply_here(const dataflow::Edit& edit) {
  if (edit.puts.empty() && edit.drops.empty() && !edit.user_operators) return std::vector<dataflow::Change>{};
  std::vector<std::string> abandoned;
  for (const std::string& key : edit.drops) {
    if (const dataflow::Object& object = program_.objects().at(key); abandons_queue(object))
      abandoned.push_back(object.name);
  }
  const std::vector<dataflow::Change> changes = WEIR_TRY(program_.apply(edit));
  store_.note_advance(program_.engine().now());
  store_.note_edit(edit);
  outputs_.forget_flows();
  table_files_.update(program_);
  elasticity_.follow(program_, changes);
  follow_engine_filters();
  for (const std::string& rule : abandoned) outbox_->drop_rule(commit_, rule);
  for (const dataflow::Change& change : changes) {
    if (change.kind != sql::ObjectKind::Table || change.result == dataflow::Change::Result::Dropped ||
        change.kept_state == true)
      continue;
    const dataflow::Object& table = program_.objects().at(dataflow::object_key(change.kind, change.name));
    table.flow->reads(plan::Source::Kind::File) ? store_.note_table(table) : seed_table(*table.flow);
  }
  return changes;
}

void RuleHost::seed_table(const dataflow::Flow& table) {
  for (const plan::Source& source : table.plan().sources) {
    if (source.kind != plan::Source::Kind::Topic) continue;
    const std::vector<broker::SharedMessage> retained = broker_.retained(source.target);
    for (const broker::SharedMessage& message : retained)
      ingest({message->topic, message->payload, program_.engine().now(), true, table.name()});
    advance(program_.engine().now());
  }
}

Result<void> RuleHost::configure(const Setup& setup, std::span<const dataflow::Script> files, Timestamp now) {
  settle(now);
  connectors::Secrets secrets = WEIR_TRY(load_secrets(setup.config));
  dataflow::Edit edit = WEIR_TRY(program_.edit_for_files(files));
  if (cluster_) keep_other_nodes_files(edit);
  if (auto declared = programs::declarations_of(setup.config.operators);
      declared != program_.user_operators())
    edit.user_operators = std::move(declared);

  // New rules are checked against the new settings, which stay only if the rules pass.
  const auto allowed_before = std::exchange(allow_, make_allow_list(setup));
  outbox_->set_secrets(secrets);
  const Result<std::vector<dataflow::Change>> changes = apply(edit);
  if (!changes) {
    allow_ = allowed_before;
    outbox_->set_secrets(secrets_);
    return Failure(changes.error());
  }
  secrets_ = std::move(secrets);
  outputs_.forget_flows();
  store_.set_least_journal(setup.config.rules.checkpoint_after);
  if (program_.engine().max_wait() != setup.config.rules.max_wait) {
    program_.engine().set_max_wait(setup.config.rules.max_wait);
    store_.note_max_wait(setup.config.rules.max_wait);
  }
  for (const dataflow::Change& change : *changes) {
    change.result == dataflow::Change::Result::Dropped
        ? log::warning("{} with its state, since no rule file has it now", describe(change))
        : log::info("{}", describe(change));
  }
  launcher_->configure(setup.config.operators);
  if (cluster_) cluster_->configure(setup);
  elasticity_.configure(setup.config.elastic, program_);
  commit(true);
  return {};
}

Result<void> RuleHost::execute(const dataflow::Script& script, const sql::Statement& statement,
                               std::string& answer) {
  if (statement.kind == Kind::Show || statement.kind == Kind::Explain) {
    for (const std::string& row :
         WEIR_TRY(show_or_explain(program_, script, statement, false, view_of_cluster(*this))))
      answer += row + '\n';
    if (statement.kind == Kind::Explain && !statement.query) {
      for (const std::string& line : udp_.places_of(WEIR_TRY(program_.find(script, statement))->flow.get()))
        answer += JsonObject().add("plan", line).take() + '\n';
    }
    return {};
  }
  if (broker_.statistics().store_full != 0)
    return fail("the data folder is full, so rules cannot be changed now");
  if (statement.kind == Kind::Pause || statement.kind == Kind::Resume) {
    const dataflow::Object& rule = *WEIR_TRY(program_.find(script, statement));
    const bool paused = statement.kind == Kind::Pause;
    set_paused(rule, paused);
    if (cluster_)
      cluster_->publisher().put_pause(dataflow::object_key(rule.kind, rule.name), paused, wall_now());
    answer += result_line(rule.kind, rule.name, paused ? "paused" : "resumed").take() + '\n';
    return {};
  }
  const std::vector<dataflow::Change> changes =
      WEIR_TRY(apply(WEIR_TRY(program_.edit_for(script, statement, ""))));
  if (changes.empty()) answer += result_line(statement.object, statement.name.text, "skipped").take() + '\n';
  for (const dataflow::Change& change : changes) {
    log::info("{}", describe(change));
    JsonObject line = result_line(change.kind, change.name, outcome_of(change));
    if (change.kept_state) line.add("state", *change.kept_state ? "kept" : "reset");
    answer += line.take() + '\n';
  }
  return {};
}

Result<void> RuleHost::start_query(const dataflow::Script& script, const sql::Statement& statement,
                                   const std::shared_ptr<net::HttpReply>& reply, std::string& answer) {
  if (&statement != &script.statements.back())
    return Failure(script.locate({"a SELECT streams its rows, so it must come last", statement.span, {}}));
  if (queries_.size() >= kMaxQueries)
    return fail("{} SELECTs are running already, which is the limit", kMaxQueries);
  std::list<Query> made(1);
  Query& query = made.front();
  std::unique_ptr<dataflow::Flow> flow =
      WEIR_TRY(program_.make_query(script, statement, std::to_string(++queries_started_), query, false));
  const auto check_file = [allow = allow_](const std::string& path) { return allow->check_file(path); };
  if (const Result<void> readable = dataflow::check_files(*flow, check_file); !readable)
    return Failure(script.locate(
        {readable.error().message, readable.error().span.value_or(statement.span), readable.error().hint}));

  if (const Result<void> free = udp_.check(flow->plan()); !free) return Failure(script.locate(free.error()));
  const bool is_live = flow->reads(plan::Source::Kind::Topic);
  const bool uses_table = std::any_of(flow->plan().uses.begin(), flow->plan().uses.end(),
                                      [](const std::string& used) { return used.starts_with("table "); });
  if (is_live) {
    program_.engine().add(*flow);
    follow_engine_filters();
  }
  if (store_.unwritten_bytes() > 0 && script.statements.size() > 1) {
    commit(true);
    if (const Result<void> synced = broker_.sync(); !synced) answer += error_line(synced.error());
  }
  query.start(std::move(flow), reply, std::move(answer));
  query.read_finite_sources({.now = program_.engine().now(), .check_file = check_file},
                            is_live || uses_table || !query.flow().reads(plan::Source::Kind::File));
  if (is_live) program_.engine().start(query.flow());
  queries_.splice(queries_.end(), made);
  return {};
}

void RuleHost::run_sql(std::string text, std::shared_ptr<net::HttpReply> reply, Timestamp now) {
  const Result<dataflow::Script> script = dataflow::Script::parse(std::move(text), "");
  if (!script) return reply->send({400, kJsonLines, error_line(script.error()), {}});
  settle(now);
  net::HttpResponse response{200, kJsonLines, {}, {}};
  bool changes = false;
  for (const sql::Statement& statement : script->statements) {
    program_.engine().collect(true);
    store_.note_sent();
    forward_to_.clear();
    const bool selects = statement.kind == Kind::Select;
    const Result<void> done = selects ? start_query(*script, statement, reply, response.body)
                                      : execute(*script, statement, response.body);
    if (done && selects) return;
    changes |= done && statement.kind != Kind::Show && statement.kind != Kind::Explain;
    if (done) continue;
    if (!forward_to_.empty()) {
      commit(true);
      return cluster_->forward(forward_to_, script->text->substr(statement.span.offset),
                               std::move(response.body), std::move(reply));
    }
    response.status = done.error().span ? 400 : 409;
    response.body += error_line(done.error());
    break;
  }
  if (!changes) return reply->send(response);
  const std::function<void()> answer = [reply = std::move(reply), response = std::move(response)] {
    reply->send(response);
  };
  commit(true, cluster_ ? cluster_->confirming(answer) : answer);
}

}  // namespace weir::server
