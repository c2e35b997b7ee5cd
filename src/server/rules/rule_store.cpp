#include "server/rules/rule_store.h"

namespace weir::server {
namespace {

using store::Change;
using store::ordered_key;

// Covers the journal, checkpoints and every operator's state. A change to how a plan lays out its state
// changes it too.
constexpr std::uint64_t kFormatVersion = 1;
constexpr std::size_t kKeysPerStep = 4096;
constexpr std::size_t kEntriesPerScan = 64;

const std::string kJournal = "rules.journal", kParts = "rules.checkpoint", kManifest = "rules.manifest";

enum class Note : std::uint8_t {
  Message,
  StoredMessage,
  LinkedMessage,
  Advance,
  Resume,
  Edit,
  Pause,
  MaxWait,
  Sent,
  OvertakingMessage,
  Rewind,
  Table,
  EditWithOperators,
  Answers,
  Origin  // Of the message that follows.
};

Result<void> check_version(ByteReader& in) {
  const std::uint64_t version = in.varint();
  if (version == kFormatVersion) return {};
  return fail("the rules were stored in format {}, and this version of Weir reads format {}", version,
              kFormatVersion);
}

dataflow::Input read_input(Note kind, ByteReader& in) {
  dataflow::Input input{in.text(), in.text(), in.fixed<Timestamp>(), kind == Note::StoredMessage};
  if (kind == Note::StoredMessage) input.table = in.text();
  input.ahead = kind == Note::OvertakingMessage;
  if (kind != Note::LinkedMessage && !input.ahead) return input;
  input.link = in.text();
  input.first_arrival = in.fixed<Timestamp>();
  return input;
}

bool replay_answers(dataflow::Program& program, ByteReader& in) {
  const auto object = program.objects().find(std::string(in.text()));
  return object != program.objects().end() && object->second.flow &&
         program.engine().apply({object->second.flow.get(), in.varint(), std::string(in.text())});
}

}  // namespace

void RuleStore::note_input(const dataflow::Input& input) {
  ByteWriter out(journal_);
  if (!input.node.empty()) {
    out.fixed(Note::Origin);
    out.text(input.node);
  }
  const Note linked = input.ahead ? Note::OvertakingMessage : Note::LinkedMessage;
  out.fixed(input.stored ? Note::StoredMessage : input.link.empty() ? Note::Message : linked);
  out.text(input.topic);
  out.text(input.payload);
  out.fixed(input.arrival);
  if (input.stored) return out.text(input.table);
  if (input.link.empty()) return;
  out.text(input.link);
  out.fixed(input.first_arrival);
}

void RuleStore::note_advance(Timestamp now) {
  ByteWriter out(journal_);
  out.fixed(Note::Advance);
  out.fixed(now);
}

void RuleStore::note_resume(Timestamp now) {
  ByteWriter out(journal_);
  out.fixed(Note::Resume);
  out.fixed(now);
}

void RuleStore::note_rewind(Timestamp now) {
  ByteWriter out(journal_);
  out.fixed(Note::Rewind);
  out.fixed(now);
}

void RuleStore::note_table(const dataflow::Object& table) {
  ByteWriter out(journal_);
  out.fixed(Note::Table);
  dataflow::write_table(out, table);
}

void RuleStore::note_max_wait(Micros max_wait) {
  ByteWriter out(journal_);
  out.fixed(Note::MaxWait);
  out.fixed(max_wait);
}

void RuleStore::note_sent() {
  ByteWriter out(journal_);
  for (const auto& [sink, rows] : outputs_.take_sent()) {
    out.fixed(Note::Sent);
    out.text(sink.first);
    out.varint(sink.second);
    out.varint(rows);
  }
}

void RuleStore::note_edit(const dataflow::Edit& edit) {
  ByteWriter out(journal_);
  out.fixed(edit.user_operators ? Note::EditWithOperators : Note::Edit);
  if (edit.user_operators) custom::write_declarations(out, *edit.user_operators);
  dataflow::write_edit(out, edit);
}

void RuleStore::note_answers(const dataflow::ProgramAnswers& answers) {
  const bool is_table = answers.flow->kind() == dataflow::Flow::Kind::Table;
  ByteWriter out(journal_);
  out.fixed(Note::Answers);
  out.text(
      dataflow::object_key(is_table ? sql::ObjectKind::Table : sql::ObjectKind::Rule, answers.flow->name()));
  out.varint(answers.index);
  out.text(answers.bytes);
}

void RuleStore::note_pause(const std::string& key, bool paused) {
  ByteWriter out(journal_);
  out.fixed(Note::Pause);
  out.text(key);
  out.fixed(paused);
}

void RuleStore::write_journal(broker::Commit& commit) {
  if (journal_.empty()) return;
  std::string entry;
  ByteWriter(entry).varint(kFormatVersion);
  entry += journal_;
  journal_bytes_ += entry.size();
  journal_.clear();
  commit.changes.push_back(Change::put(kJournal, ordered_key(next_entry_++), std::move(entry)));
}

// Writing the state costs no more than the journal that it replaces, and that bounds the time to recover.
bool RuleStore::wants_checkpoint() const {
  return !checkpoint_ && journal_bytes_ >= std::max(least_journal_bytes_, checkpoint_bytes_);
}

void RuleStore::begin_checkpoint(broker::Commit& commit) {
  program_.engine().collect(true);
  note_sent();
  write_journal(commit);
  // A crash may have left parts of one that was never finished.
  commit.changes.push_back(Change::erase_range(kParts, ordered_key(generation_ + 1), {}));
  generation_ = ++next_entry_;
  parts_ = journal_bytes_ = checkpoint_bytes_ = 0;
  checkpoint_.emplace(program_);
}

void RuleStore::continue_checkpoint(broker::Commit& commit) {
  std::vector<std::string> parts;
  const bool done = checkpoint_->step(kKeysPerStep, parts);
  for (std::string& part : parts) {
    checkpoint_bytes_ += part.size();
    commit.changes.push_back(
        Change::put(kParts, ordered_key(generation_) + ordered_key(parts_++), std::move(part)));
  }
  if (!done) return;
  std::string manifest;
  ByteWriter out(manifest);
  for (const std::uint64_t number : {kFormatVersion, generation_, parts_}) out.varint(number);
  commit.changes.push_back(Change::put(kManifest, "checkpoint", std::move(manifest)));
  for (const std::string& space : {kParts, kJournal})
    commit.changes.push_back(Change::erase_range(space, {}, ordered_key(generation_)));
  checkpoint_.reset();
  ++checkpoints_;
}

Result<void> RuleStore::load_checkpoint(broker::LocalBroker& broker) {
  const std::optional<std::string> manifest = WEIR_TRY(broker.read(kManifest, "checkpoint"));
  if (!manifest) return {};
  ByteReader in(*manifest);
  WEIR_TRY(check_version(in));
  next_entry_ = generation_ = in.varint();
  std::vector<std::string> parts;
  for (store::KeyValue& part : WEIR_TRY(broker.scan({kParts, ordered_key(generation_), {}}))) {
    checkpoint_bytes_ += part.value.size();
    parts.push_back(std::move(part.value));
  }
  if (parts.size() != in.varint() || !in.ok()) return fail("part of the rules' checkpoint is missing");
  return dataflow::restore(program_, parts);
}

Result<void> RuleStore::recover(broker::LocalBroker& broker) {
  WEIR_TRY(load_checkpoint(broker));
  while (true) {
    const std::vector<store::KeyValue> entries =
        WEIR_TRY(broker.scan({kJournal, {}, ordered_key(next_entry_), kEntriesPerScan}));
    if (entries.empty()) return {};
    for (const store::KeyValue& entry : entries) {
      WEIR_TRY(replay(entry.value));
      journal_bytes_ += entry.value.size();
      next_entry_ = 0;
      for (const char byte : entry.key) next_entry_ = next_entry_ << 8 | static_cast<std::uint8_t>(byte);
      ++next_entry_;
    }
  }
}

Result<void> RuleStore::replay(std::string_view entries) {
  dataflow::Engine& engine = program_.engine();
  ByteReader in(entries);
  WEIR_TRY(check_version(in));
  while (!in.at_end()) {
    switch (const auto kind = in.fixed<Note>()) {
      case Note::Message:
      case Note::StoredMessage:
      case Note::OvertakingMessage:
      case Note::LinkedMessage: engine.ingest(read_input(kind, in)); break;
      case Note::Origin: {
        const std::string_view node = in.text();
        dataflow::Input input = read_input(in.fixed<Note>(), in);
        input.node = node;
        engine.ingest(input);
        break;
      }
      case Note::Advance: engine.advance(in.fixed<Timestamp>()); break;
      case Note::Resume: engine.resume(in.fixed<Timestamp>()); break;
      case Note::Rewind: engine.rewind(in.fixed<Timestamp>()); break;
      case Note::Table: WEIR_TRY(dataflow::apply_stored_table(program_, in)); break;
      case Note::MaxWait: engine.set_max_wait(in.fixed<Micros>()); break;
      case Note::Edit: WEIR_TRY(dataflow::apply_stored_edit(program_, in)); break;
      case Note::EditWithOperators:
        WEIR_TRY(dataflow::apply_stored_edit(program_, in, custom::read_declarations(in)));
        break;
      case Note::Answers:
        if (!replay_answers(program_, in)) in.fail();
        break;
      case Note::Sent: {
        const RuleOutputs::SinkName sink{std::string(in.text()), in.varint()};
        outputs_.forget_sent(sink, in.varint());
        break;
      }
      case Note::Pause: {
        const auto object = program_.objects().find(std::string(in.text()));
        const bool paused = in.fixed<bool>();
        if (object != program_.objects().end() && object->second.flow)
          engine.set_paused(*object->second.flow, paused);
        break;
      }
      default: in.fail();
    }
  }
  engine.advance(engine.now());  // The messages' text goes with the entry.
  if (!in.ok()) return fail("the rules' journal is damaged");
  return {};
}

}  // namespace weir::server
