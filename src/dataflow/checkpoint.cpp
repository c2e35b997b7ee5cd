#include "dataflow/checkpoint.h"

namespace weir::dataflow {
namespace {

enum class Record : std::uint8_t { Objects, Engine, Flow, KeyGroup, UserOperators };
constexpr std::size_t kPartBytes = std::size_t{256} << 10;
constexpr std::size_t kBytesPerKeyOfWork = 256;

// A table of constants is made again instead.
bool has_state(const Flow& flow) {
  return flow.stateful() && (flow.reads(plan::Source::Kind::Topic) || flow.reads(plan::Source::Kind::File));
}

Failure damaged() { return fail("the stored state of the rules is damaged"); }

void read_flow(ByteReader& in, Flow::State& state) {
  for (std::size_t left = in.count(); left > 0; --left) state.watermarks.push_back(in.fixed<Timestamp>());
  state.operators.resize(in.count());
  for (operators::Snapshot& snapshot : state.operators) snapshot.shared = in.text();
}

void read_key_group(ByteReader& in, Flow::State& state) {
  const std::size_t index = in.varint();
  if (index >= state.operators.size()) state.operators.resize(std::min<std::size_t>(index, UINT16_MAX) + 1);
  const auto group = in.fixed<std::uint16_t>();
  state.operators[std::min(index, state.operators.size() - 1)].groups[group] = in.text();
}

}  // namespace

Checkpoint::Checkpoint(Program& program) {
  ByteWriter out(part_);
  if (!program.user_operators().empty()) {
    out.fixed(Record::UserOperators);
    custom::write_declarations(out, program.user_operators());
  }
  out.fixed(Record::Objects);
  out.varint(program.objects().size());
  std::vector<std::string_view> paused;
  for (const auto& [key, object] : program.objects()) {
    out.text(object.sql);
    out.text(object.file);
    if (object.flow && object.flow->paused) paused.push_back(key);
    if (!object.flow || !has_state(*object.flow)) continue;
    Saving& saving = flows_.emplace_back(Saving{key, object.flow.get(), {}});
    saving.flow->begin_save(saving.state);
  }
  out.varint(0);  // As an edit, it drops nothing.
  out.varint(paused.size());
  for (const std::string_view key : paused) out.text(key);

  std::string engine;
  ByteWriter engine_out(engine);
  program.engine().save(engine_out);
  out.fixed(Record::Engine);
  out.text(engine);
}

bool Checkpoint::write(Saving& saving, std::size_t& budget) {
  saving.captured = saving.captured || saving.flow->continue_save(budget);
  if (!saving.captured) return false;
  ByteWriter out(part_);
  for (std::size_t index = 0; index < saving.state.operators.size(); ++index) {
    auto& groups = saving.state.operators[index].groups;
    for (; !groups.empty(); groups.erase(groups.begin())) {
      if (budget == 0 || part_.size() >= kPartBytes) return false;
      out.fixed(Record::KeyGroup);
      out.text(saving.key);
      out.varint(index);
      out.fixed(groups.begin()->first);
      out.text(groups.begin()->second);
      budget -= std::min(budget, 1 + groups.begin()->second.size() / kBytesPerKeyOfWork);
    }
  }
  out.fixed(Record::Flow);
  out.text(saving.key);
  out.varint(saving.state.watermarks.size());
  for (const Timestamp watermark : saving.state.watermarks) out.fixed(watermark);
  out.varint(saving.state.operators.size());
  for (const operators::Snapshot& snapshot : saving.state.operators) out.text(snapshot.shared);
  budget -= std::min<std::size_t>(budget, 1);
  return true;
}

bool Checkpoint::step(std::size_t budget, std::vector<std::string>& parts) {
  while (!flows_.empty() && budget > 0 && write(flows_.front(), budget)) flows_.pop_front();
  if (part_.size() >= kPartBytes || (flows_.empty() && !part_.empty()))
    parts.push_back(std::exchange(part_, {}));
  return flows_.empty();
}

void write_edit(ByteWriter& out, const Edit& edit) {
  out.varint(edit.puts.size());
  for (const Edit::Put& put : edit.puts) {
    out.text(
        std::string_view(*put.script->text).substr(put.statement->span.offset, put.statement->span.length));
    out.text(put.file);
  }
  out.varint(edit.drops.size());
  for (const std::string& key : edit.drops) out.text(key);
}

Result<void> apply_stored_edit(Program& program, ByteReader& in,
                               std::optional<custom::Declarations> user_operators) {
  std::list<Script> scripts;
  Edit edit{.restoring = true, .user_operators = std::move(user_operators)};
  for (std::size_t left = in.count(); left > 0; --left) {
    const Script& script =
        scripts.emplace_back(WEIR_TRY(Script::parse(std::string(in.text()), "a stored statement")));
    if (script.statements.size() != 1 || script.statements.front().kind != sql::Statement::Kind::Create)
      return damaged();
    edit.puts.push_back({&script, &script.statements.front(), std::string(in.text())});
  }
  for (std::size_t left = in.count(); left > 0; --left) {
    if (!program.objects().contains(edit.drops.emplace_back(in.text()))) return damaged();
  }
  if (!in.ok()) return damaged();
  WEIR_TRY(program.apply(edit));
  return {};
}

void write_table(ByteWriter& out, const Object& table) {
  operators::Snapshot snapshot;
  std::size_t everything = SIZE_MAX;
  table.flow->plan().root().begin_save(snapshot);
  table.flow->plan().root().continue_save(everything);
  out.text(object_key(table.kind, table.name));
  out.varint(snapshot.groups.size());
  for (const auto& [group, bytes] : snapshot.groups) {
    out.fixed(group);
    out.text(bytes);
  }
}

Result<void> apply_stored_table(Program& program, ByteReader& in) {
  const auto table = program.objects().find(std::string(in.text()));
  operators::Snapshot snapshot;
  for (std::size_t left = in.count(); left > 0; --left) {
    const auto group = in.fixed<std::uint16_t>();
    snapshot.groups[group] = in.text();
  }
  if (!in.ok() || table == program.objects().end() || table->second.kind != sql::ObjectKind::Table)
    return damaged();
  return program.fill_table(table->second, &snapshot);
}

Result<void> restore(Program& program, std::span<const std::string> parts) {
  std::map<std::string, Flow::State> states;
  std::string_view engine;
  const auto flow_of = [&](const std::string& key) {
    const auto object = program.objects().find(key);
    return object == program.objects().end() ? nullptr : object->second.flow.get();
  };
  for (const std::string& part : parts) {
    ByteReader in(part);
    while (!in.at_end()) {
      switch (in.fixed<Record>()) {
        case Record::Objects:
          WEIR_TRY(apply_stored_edit(program, in));
          for (std::size_t left = in.count(); left > 0; --left) {
            if (Flow* flow = flow_of(std::string(in.text()))) flow->paused = true;
          }
          break;
        case Record::UserOperators:
          WEIR_TRY(program.apply({.restoring = true, .user_operators = custom::read_declarations(in)}));
          break;
        case Record::Engine: engine = in.text(); break;
        case Record::Flow: read_flow(in, states[std::string(in.text())]); break;
        case Record::KeyGroup: read_key_group(in, states[std::string(in.text())]); break;
        default: in.fail();
      }
    }
    if (!in.ok()) return damaged();
  }
  for (const auto& [key, state] : states) {
    Flow* flow = flow_of(key);
    if (!flow || !flow->load(state)) return fail("the stored state of {} is damaged", key);
  }
  ByteReader in(engine);
  program.engine().load(in);
  if (!in.ok()) return damaged();
  return {};
}

}  // namespace weir::dataflow
