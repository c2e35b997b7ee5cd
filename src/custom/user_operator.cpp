// The part of UserOperator that takes rows in and gives rows out.
#include "custom/user_operator.h"

#include <algorithm>

#include "base/check.h"
#include "base/log.h"
#include "base/size.h"
#include "data/json.h"

namespace weir::custom {

using operators::ColumnList;
using operators::Emitter;
using operators::Slot;
using operators::Turn;

namespace {

constexpr Micros kStopCheckPeriod = 20 * kMillisecond;

// Only a program whose keys can be handed over may have more than one copy.
std::optional<Micros> latency_to_scale_for(const UserOperatorSpec& spec) {
  const Declaration& declared = spec.declaration;
  const bool scales = declared.stateless || (declared.snapshots && !declared.key.empty());
  return scales && !spec.hosting.blocks ? spec.latency : std::nullopt;
}

}  // namespace

UserOperator::UserOperator(UserOperatorSpec spec)
    : KeyedBy(spec.keying),
      spec_(std::move(spec)),
      writer_(format::make_row_writer(format::RowStyle::JsonLines, spec_.columns)),
      supervisor_(spec_.declaration, spec_.args, spec_.hosting, latency_to_scale_for(spec_)) {
  outputs_ = {spec_.row, spec_.moment};
}

void UserOperator::prune(ColumnList& columns, const operators::ColumnNames&) {
  columns.clear();
  operators::need(columns, spec_.values);
  need_keying(columns);
}

std::string UserOperator::describe(const operators::ColumnNames& names) const {
  std::string inputs;
  for (std::size_t i = 0; i < spec_.columns.size(); ++i) {
    const std::string value = names.sql(spec_.values[i]), &name = spec_.columns[i].name;
    inputs += (i == 0 ? "" : ", ") + value;
    if (!spec_.columns[i].spread && value != name && value != '{' + name + '}') inputs += " as " + name;
  }
  return fmt::format("{}operator {}({}){}{}", declaration().stateless ? "stateless " : "", declaration().name,
                     inputs, describe_keys(names), spec_.args == "{}" ? "" : " with " + spec_.args);
}

std::string UserOperator::limit_message() const {
  if (health().gave_up) return health().last_error;
  std::string message;
  const auto add = [&](const std::string& part) { message += (message.empty() ? "" : "; ") + part; };
  if (statistics_.overflowed > 0) {
    add(fmt::format("{} came while {} were waiting for the program, which is its `backlog`",
                    statistics_.overflowed, format_size(declaration().backlog_bytes)));
  }
  if (statistics_.skipped > 0)
    add(fmt::format("{} made the program fail {} times each", statistics_.skipped, declaration().attempts));
  if (message.empty() || counters_.evicted > 0) add(KeyedOperator::limit_message());
  return message;
}

const std::string_view* UserOperator::rows_as_json(const Batch& batch, Turn& turn) {
  const std::span<const Value* const> columns(operators::evaluate_all(spec_.values, batch, context(turn)),
                                              spec_.values.size());
  auto* rows = turn.arena.allocate<std::string_view>(batch.rows);
  std::string line;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    line.clear();
    writer_->write(columns, row, row + 1, turn.arena, line);
    line.pop_back();
    rows[row] = turn.arena.copy(line);
  }
  return rows;
}

const std::string_view* UserOperator::keys_of(const Batch& batch, Turn& turn) {
  return declaration().stateless && keying_.keys.empty() ? rows_as_json(batch, turn)
                                                         : KeyedOperator::keys_of(batch, turn);
}

void UserOperator::enqueue(std::string_view key, std::string line, Timestamp time) {
  Request request{std::string(key), std::move(line), time};
  latest_ = std::max(latest_, time);
  // To hold the publishers instead would hold every other rule too.
  if (!spec_.hosting.blocks && backlog_bytes_ >= declaration().backlog_bytes) {
    ++counters_.dropped;
    if (statistics_.overflowed++ % 10'000 == 0)
      log::error("operator {} drops rows, since its backlog is full", declaration().name);
    return;
  }
  backlog_bytes_ += request.bytes();
  backlog_.push_back(std::move(request));
}

void UserOperator::process(const Batch& batch, Timestamp watermark, Turn& turn) {
  if (batch.rows > 0) {
    const std::string_view* keys = KeyedOperator::keys_of(batch, turn);
    const std::string_view* rows = rows_as_json(batch, turn);
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Timestamp time = batch.columns[keying_.time][row].as_int();
      enqueue(keys[row], row_request(keys[row], time, rows[row]), time);
    }
  }
  if (backlog_.empty()) return emit({}, watermark, turn);
  backlog_.back().watermark = std::max(backlog_.back().watermark, watermark);
  if (spec_.hosting.blocks) drain(turn);
}

void UserOperator::drain(Turn& turn) {
  const std::atomic<bool>* stop = spec_.hosting.stop;
  while (!backlog_.empty() && !(stop && *stop)) {
    if (health().gave_up) {
      counters_.dropped += backlog_.size();
      backlog_.clear();
      backlog_bytes_ = 0;
    } else if (const std::optional<std::string> answers = poll(kStopCheckPeriod)) {
      WEIR_CHECK(apply(*answers, turn));
    }
  }
}

void UserOperator::finish(const operators::Ending& ending, Turn& turn) {
  if (spec_.hosting.blocks) {
    drain(turn);
    std::vector<std::string> keys;
    for (Slot slot = 0; slot < table_.slot_count(); ++slot) {
      if (table_.holds(slot)) keys.emplace_back(table_.key(slot));
    }
    std::ranges::sort(keys);
    const Timestamp time = std::max(latest_, ending.last_time);
    for (const std::string& key : keys) enqueue(key, key_request("finish", key), time);
    drain(turn);
  }
  // Later operators must not take output that is missing for output that is complete.
  if (backlog_.empty() && !health().gave_up) Operator::finish(ending, turn);  // NOLINT(*-parent-virtual-call)
}

// The clock may have been set back.
void UserOperator::resume(Timestamp clock) {
  for (Request& request : backlog_) request.watermark = std::min(request.watermark, clock);
  KeyedOperator::resume(clock);
}

bool UserOperator::emit_rows(std::string_view rows, Timestamp time, Emitter& out) {
  if (rows.empty()) return true;
  if (rows.front() != '[') return false;
  Arena& arena = out.turn().arena;
  const Arena::Mark mark = arena.mark();
  std::vector<JsonMember> members;
  append_members(members, Value::json(rows), arena);
  for (const JsonMember& member : members) {
    out.put(member.value);
    out.put(Value::time(time));
    out.end_row();
  }
  arena.rewind(mark);
  return true;
}

void UserOperator::remember(Request& request) {
  if (declaration().stateless) return;
  const Slot slot = acquire(request.key);
  if (slot == operators::kNoSlot) return;
  table_.touch(slot);
  states_[slot].known_to = round_.generation;
  if (!declaration().snapshots) return;
  states_[slot].request_bytes += request.line.size();
  states_[slot].requests.push_back(std::move(request.line));
}

bool UserOperator::apply(std::string_view answers, Turn& turn) {
  ByteReader in(answers);
  const std::size_t count = in.count();
  if (count > backlog_.size()) return false;
  Emitter out(*this, outputs_, turn);
  Timestamp watermark = kLongAgo;
  for (std::size_t i = 0; i < count; ++i) {
    Request request = std::move(backlog_.front());
    backlog_.pop_front();
    backlog_bytes_ -= request.bytes();
    watermark = std::max(watermark, request.watermark);
    const auto fate = in.fixed<Fate>();
    const std::string_view text = in.text();
    if (fate == Fate::Skipped) {
      ++statistics_.skipped;
      ++counters_.dropped;
      continue;
    }
    remember(request);
    if (fate == Fate::Refused) {
      ++statistics_.refused;
      statistics_.last_refusal = text;
    } else if (!emit_rows(text, request.time, out)) {
      return false;
    }
  }
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::string_view key = in.text(), state = in.text();
    if (table_.find(key) != operators::kNoSlot)
      states_[acquire(key)] = {.state = std::string(state), .known_to = round_.generation};
  }
  out.send(watermark);
  return in.ok();
}

}  // namespace weir::custom
