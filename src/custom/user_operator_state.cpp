// The part of UserOperator that saves, loads and merges.
#include "base/stored_ranges.h"
#include "custom/user_operator.h"
#include "data/json.h"

namespace weir::custom {

using operators::Slot;
using operators::Turn;

// This comes both when a key is added, whose memory is then blank, and before one is removed.
void UserOperator::reset_key(Slot slot) {
  if (slot < states_.size() && states_[slot].known_to == supervisor_.generation())
    evicted_.emplace_back(table_.key(slot));
  KeyedBy::reset_key(slot);
}

void UserOperator::save_key(Slot slot, ByteWriter& out) const {
  out.text(states_[slot].state);
  out.varint(states_[slot].requests.size());
  for (const std::string& request : states_[slot].requests) out.text(request);
}

void UserOperator::load_key(Slot slot, ByteReader& in) {
  KeyMemory& memory = states_[slot];
  memory.state = in.text();
  for (std::size_t left = in.count(); left > 0; --left)
    memory.request_bytes += memory.requests.emplace_back(in.text()).size();
}

void UserOperator::save_shared(ByteWriter& out) const {
  out.fixed(latest_);
  out.varint(backlog_.size());
  for (const Request& request : backlog_) {
    out.text(request.key);
    out.text(request.line);
    out.fixed(request.time);
    out.fixed(request.watermark);
  }
}

void UserOperator::load_shared(ByteReader& in) {
  if (in.at_end()) return;
  latest_ = read_moment(in, kLongAgo);
  for (std::size_t left = in.count(); left > 0; --left) {
    backlog_.push_back({std::string(in.text()), std::string(in.text()), read_moment(in, kLongAgo),
                        as_watermark(in.fixed<Timestamp>())});
    backlog_bytes_ += backlog_.back().bytes();
  }
}

// Runs a program of its own over the rows, drops its output, and gives each key's state as the summary.
class UserOperator::Summariser final : public operators::Partial, private operators::Operator {
 public:
  explicit Summariser(UserOperatorSpec spec) : inner_(std::move(spec)) { inner_.connect(this); }

  void add(const Batch& batch, Turn& turn) override { inner_.push(batch, kLongAgo, turn); }

  void take(std::vector<Summary>& into) override {
    for (Slot slot = 0; slot < inner_.table_.slot_count(); ++slot) {
      if (!inner_.table_.holds(slot)) continue;
      if (const std::string& state = inner_.states_[slot].state; !state.empty()) {
        const std::string_view key = inner_.table_.key(slot);
        ByteWriter out(into.emplace_back(Summary{operators::key_group(key), inner_.latest_}).bytes);
        out.text(key);
        out.fixed(inner_.latest_);
        out.text(state);
      }
      inner_.release(slot);
    }
  }

 private:
  void prune(operators::ColumnList&, const operators::ColumnNames&) override {}
  std::string describe(const operators::ColumnNames&) const override { return {}; }
  void process(const Batch&, Timestamp, Turn&) override {}

  UserOperator inner_;
};

std::unique_ptr<operators::Partial> UserOperator::make_partial() const {
  if (!declaration().merges) return nullptr;
  UserOperatorSpec spec = spec_;
  spec.hosting.blocks = true;
  spec.declaration.deterministic = false;  // So that every state is up to date after each batch.
  return std::make_unique<Summariser>(std::move(spec));
}

bool UserOperator::merge(std::string_view summary, Turn& turn) {
  ByteReader in(summary);
  const std::string_view key = in.text();
  const Timestamp time = read_moment(in, kLongAgo);
  const std::optional<Value> state = parse_json(in.text(), turn.arena);
  if (!in.ok() || !state || !declaration().merges) return false;
  std::string json;
  append_json(json, *state);
  enqueue(key, state_request("merge", key, json), std::max(time, latest_));
  return true;
}

}  // namespace weir::custom
