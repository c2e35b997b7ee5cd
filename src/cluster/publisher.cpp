#include "cluster/publisher.h"

#include "cluster/flowgraph.h"
#include "dataflow/checkpoint.h"

namespace weir::cluster {
namespace {

// A running rule ends a little later, so that every node has heard by then and they all stop at one moment.
constexpr Micros kNotice = 200 * kMillisecond;

// The next version of a definition, whose stamp is the moment at which it takes over.
Definition successor_of(const std::string& key, const Declared& declared, Timestamp now) {
  const auto last = declared.definitions.find(key);
  if (last == declared.definitions.end()) return {.key = key, .stamp = now};
  Definition next = *last->second;
  const bool is_running = !next.deployments.empty() && next.deployments.back().active.until == kNever;
  next.stamp = std::max(next.stamp + 1, now + (is_running ? kNotice : 0));
  if (is_running) next.deployments.back().active.until = next.stamp;
  return next;
}

void add_deployment(Definition& definition, Deployment deployment, Timestamp now) {
  std::erase_if(definition.deployments,
                [now](const Deployment& old) { return old.active.until + kTimeToFinish < now; });
  deployment.active = {definition.stamp, definition.paused ? definition.stamp : kNever};
  definition.deployments.push_back(std::move(deployment));
}

std::string rows_of(const dataflow::Object& object) {
  std::string rows;
  ByteWriter out(rows);
  if (object.kind == sql::ObjectKind::Table && object.flow->reads(plan::Source::Kind::File))
    dataflow::write_table(out, object);
  return rows;
}

}  // namespace

bool is_private(const dataflow::Object& object) { return object.flow && object.flow->reads_datagrams(); }

void Publisher::put(Definition definition, Declared& declared) {
  context_.registry.put(definition);
  stamps_[definition.key] = definition.stamp;
  const std::string key = definition.key;
  declared.definitions[key] = std::make_shared<const Definition>(std::move(definition));
}

Result<> Publisher::put_changes(const dataflow::Program& program, std::span<dataflow::Change> changes,
                                Timestamp now) {
  Declared declared = context_.registry.read();
  for (dataflow::Change& change : changes) {
    const std::string key = dataflow::object_key(change.kind, change.name);
    const auto object = program.objects().find(key);
    if (object != program.objects().end() && !is_private(object->second)) {
      WEIR_TRY(put_object(program, object->second, change, declared, now));
    } else if (declared.definitions.contains(key)) {
      Definition tombstone = successor_of(key, declared, now);
      tombstone.dropped = true;
      tombstone.paused = tombstone.is_deployed = false;
      std::erase_if(tombstone.deployments, [now](const Deployment& old) { return old.active.until < now; });
      put(std::move(tombstone), declared);
    }
  }
  return {};
}

Result<> Publisher::put_object(const dataflow::Program& program, const dataflow::Object& object,
                               dataflow::Change& change, Declared& declared, Timestamp now) {
  const std::string key = dataflow::object_key(object.kind, object.name);
  const std::string& self = context_.network.self().name;
  const auto found = declared.definitions.find(key);
  const std::shared_ptr<const Definition> last =
      found == declared.definitions.end() || found->second->dropped ? nullptr : found->second;
  const Deployment* running = last && last->is_deployed ? &last->deployments.back() : nullptr;
  // Only something that it uses has changed, or another node has the same file.
  const bool is_same = last && last->sql == object.sql && last->file.empty() == object.file.empty();

  Definition next = successor_of(key, declared, now);
  next.sql = object.sql;
  next.uses = object.uses;
  next.dropped = false;
  next.paused = object.flow && object.flow->paused;
  next.table_rows = rows_of(object);
  next.is_deployed = object.kind == sql::ObjectKind::Rule && !sole_node_of(object.flow->plan());
  if (!is_same) {
    next.file = object.file;
    next.home = self;
  }
  if (next.is_deployed) {
    const std::vector<mesh::Member> members = context_.network.members();
    Deployment deployment = WEIR_TRY(deploy(program, object, {declared, members, self, context_.advisor}));
    deployment.home = next.home;
    if (change.kept_state) change.kept_state = running != nullptr && keeps_state(*running, deployment);
    if (is_same && running && running->program == deployment.program && keeps_state(*running, deployment))
      return {};
    add_deployment(next, std::move(deployment), now);
  } else if (is_same && next.table_rows == last->table_rows) {
    return {};
  }
  put(std::move(next), declared);
  return {};
}

void Publisher::put_pause(const std::string& key, bool paused, Timestamp now) {
  Declared declared = context_.registry.read();
  if (!declared.definitions.contains(key) || declared.definitions[key]->paused == paused) return;
  Definition next = successor_of(key, declared, now);
  next.paused = paused;
  if (!paused && next.is_deployed) {
    Deployment again = next.deployments.back();
    again.id = short_hash(fmt::format("{} {}", again.id, next.stamp));
    for (StageRef& stage : again.stages) stage.layout = layout_now(stage, declared);
    add_deployment(next, std::move(again), now);
  }
  put(std::move(next), declared);
}

void Publisher::put_rows(const dataflow::Object& table, Timestamp now) {
  Declared declared = context_.registry.read();
  const std::string key = dataflow::object_key(table.kind, table.name);
  if (!declared.definitions.contains(key)) return;
  Definition next = successor_of(key, declared, now);
  if (std::string rows = rows_of(table); rows != next.table_rows) {
    next.table_rows = std::move(rows);
    put(std::move(next), declared);
  }
}

}  // namespace weir::cluster
