// The part of RuleHost that keeps its definitions equal to the cluster's.
#include "base/log.h"
#include "server/cluster/rules/cluster_rules.h"
#include "server/rules/rule_host.h"

namespace weir::server {
namespace {

std::string file_as_seen_from(const std::string& node, const cluster::Definition& definition) {
  return definition.file.empty() || definition.home == node
             ? definition.file
             : fmt::format("{} on node {}", definition.file, definition.home);
}

}  // namespace

bool RuleHost::runs_elsewhere(const dataflow::Flow& flow) const {
  const std::string& node = program_.engine().node();
  return !node.empty() && flow.kind() == dataflow::Flow::Kind::Rule && !flow.reads_datagrams() &&
         cluster::sole_node_of(flow.plan()) != node;
}

Result<void> RuleHost::join(ClusterRules& cluster, Timestamp now) {
  cluster_ = &cluster;
  adopt(now);
  const cluster::Definitions definitions = cluster.definitions();
  std::vector<dataflow::Change> own;
  for (const auto& [key, object] : program_.objects()) {
    if (definitions.contains(key) || cluster::is_private(object)) continue;
    if (object.flow && object.flow->elsewhere && object.flow->stateful())
      log::warning("{} now runs in the cluster, where it starts without its state", key);
    own.push_back({object.kind, object.name, dataflow::Change::Result::Created, std::nullopt});
  }
  WEIR_TRY(cluster.publisher().put_changes(program_, own, now));
  for (const auto& [key, object] : program_.objects()) {
    if (object.flow && object.flow->reads(plan::Source::Kind::File)) reload_table(object);
  }
  return {};
}

void RuleHost::adopt(Timestamp now) {
  const cluster::Definitions definitions = cluster_->definitions();
  std::vector<const cluster::Definition*> differing;
  for (const auto& [key, definition] : definitions) {
    const auto own = program_.objects().find(key);
    const bool has = own != program_.objects().end();
    if (has && cluster::is_private(own->second)) continue;
    if (definition->dropped ? has
                            : !has || own->second.sql != definition->sql ||
                                  own->second.file.empty() != definition->file.empty())
      differing.push_back(definition.get());
  }
  settle(now);
  // Together, since one may need another; failing that, as many as can be.
  if (!adopt_all(differing)) {
    const auto adopts = [this](const cluster::Definition* each) { return adopt_all({&each, 1}).has_value(); };
    while (std::erase_if(differing, adopts) > 0) {
    }
    for (const cluster::Definition* each : differing) {
      if (const Result<void> adopted = adopt_all({&each, 1}); !adopted)
        log::error("{} of node {} does not work on this one: {}", each->key, each->home,
                   adopted.error().message);
    }
  }
  for (const auto& [key, definition] : definitions) {
    if (const auto own = program_.objects().find(key);
        own != program_.objects().end() && !definition->dropped)
      adopt_condition(own->second, *definition);
  }
  commit(true);
}

Result<void> RuleHost::adopt_all(std::span<const cluster::Definition* const> definitions) {
  std::list<dataflow::Script> scripts;
  dataflow::Edit edit{.restoring = true};
  for (const cluster::Definition* definition : definitions) {
    if (definition->dropped) {
      edit.drops.push_back(definition->key);
      continue;
    }
    const dataflow::Script& script =
        scripts.emplace_back(WEIR_TRY(dataflow::Script::parse(definition->sql, definition->key)));
    if (script.statements.size() != 1 || script.statements.front().kind != sql::Statement::Kind::Create)
      return fail("it is damaged");
    edit.puts.push_back(
        {&script, &script.statements.front(), file_as_seen_from(cluster_->node(), *definition)});
  }
  for (const dataflow::Change& change : WEIR_TRY(apply_here(edit)))
    adopted_rows_.erase(dataflow::object_key(change.kind, change.name));
  return {};
}

// Whether it is paused, and the rows that its home has read from files.
void RuleHost::adopt_condition(const dataflow::Object& object, const cluster::Definition& definition) {
  if (!object.flow || cluster::is_private(object)) return;
  if (object.flow->paused != definition.paused) set_paused(object, definition.paused);
  if (definition.table_rows.empty() ||
      std::exchange(adopted_rows_[definition.key], definition.stamp) == definition.stamp)
    return;
  ByteReader rows(definition.table_rows);
  store_.note_advance(program_.engine().now());
  const Result<void> filled = dataflow::apply_stored_table(program_, rows);
  filled ? store_.note_table(object)
         : log::error("{} keeps its rows: {}", definition.key, filled.error().message);
}

bool RuleHost::is_at_home(const std::string& key) const {
  if (!cluster_) return program_.engine().node().empty();
  const cluster::Definitions definitions = cluster_->definitions();
  return !definitions.contains(key) || definitions.at(key)->home == cluster_->node();
}

void RuleHost::keep_other_nodes_files(dataflow::Edit& edit) const {
  const cluster::Definitions definitions = cluster_->definitions();
  std::erase_if(edit.drops, [&](const std::string& key) {
    const auto definition = definitions.find(key);
    return definition != definitions.end() && definition->second->home != cluster_->node() &&
           program_.objects().at(key).file == file_as_seen_from(cluster_->node(), *definition->second);
  });
}

// A statement that reads another node's file is carried out there, so planning it here stops at that.
Result<void> RuleHost::check_nodes(const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted) {
  if (!cluster_) return {};
  if (!trusted) WEIR_TRY(cluster_->check_nodes(plan));
  for (const plan::Source& source : plan.sources) {
    if (kind == dataflow::Flow::Kind::Rule || source.kind != plan::Source::Kind::File ||
        source.node.empty() || source.node == cluster_->node())
      continue;
    const auto is_live = [](const plan::Source& each) { return each.kind == plan::Source::Kind::Topic; };
    const auto is_apart = [&](const plan::Source& each) {
      return each.kind == source.kind && !each.node.empty() && each.node != source.node;
    };
    if (std::ranges::any_of(plan.sources, is_apart))
      return fail_at(source.span, "one statement reads the files of one node",
                     "load the others with CREATE TABLE");
    if (std::ranges::none_of(plan.sources, is_live)) forward_to_ = source.node;
    return fail_at(source.span, fmt::format("this file is on node {}", source.node),
                   "give the statement to that node");
  }
  return {};
}

}  // namespace weir::server
