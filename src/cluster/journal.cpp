#include "cluster/journal.h"

#include "base/log.h"

namespace weir::cluster {

Result<Cursors> Journal::recover(mesh::Log& log, const Object& last) {
  ObjectPtr object = WEIR_TRY(object_from(log, last.snapshot));
  if (object->first != last.snapshot) return fail("its snapshot has been purged");
  const Snapshot snapshot = WEIR_TRY(decode<Snapshot>(WEIR_TRY(read_state(log, *object))));
  WEIR_TRY(task_.load({&snapshot.task, 1}, groups_));
  progress_ = snapshot.progress;
  inherited_ = snapshot.inherited;
  snapshot_cursors_ = WEIR_TRY(decode<Cursors>(object->cursors));
  std::set<std::string> incomplete;
  task_.replaying = true;
  while (object->sequence < last.sequence) {
    object = WEIR_TRY(object_from(log, object->sequence + 1));
    if (!object->steps.empty()) WEIR_TRY(replay(*object, incomplete));
    task_.take_output();
  }
  task_.replaying = false;
  for (const std::string& input : incomplete)
    log::error(
        "{} no longer has all that was read of it since the last snapshot; the state goes on without that",
        input);
  return decode<Cursors>(last.cursors);
}

Result<ObjectPtr> Journal::input_at(const ChunkAddress& address, const Cursors& read_by_then) {
  ObjectPtr input = context_.cache.after(address.log, address.object);
  if (!input) {
    const std::unique_ptr<mesh::Log> log = context_.network.log({address.log, address.site});
    const Result<ObjectPtr> stored = object_from(*log, address.object + 1);
    if (!stored && WEIR_TRY(log->last_sequence()) <= address.object) return nullptr;
    input = WEIR_TRY(stored);
  }
  const auto cursor = std::ranges::find(read_by_then.logs, address.log, &Cursor::log);
  const bool is_newer =
      cursor != read_by_then.logs.end() && cursor->epoch != 0 && input->epoch.began > cursor->epoch;
  return is_newer || input->previous != address.object ? nullptr : input;
}

Result<> Journal::replay(const Object& object, std::set<std::string>& incomplete) {
  const Cursors cursors = WEIR_TRY(decode<Cursors>(object.cursors));
  std::map<std::string, ObjectPtr> inputs;
  for (const Step& step : WEIR_TRY(decode<std::vector<Step>>(object.steps))) {
    if (step.kind != Step::Kind::Take) {
      task_.advance(progress_ = step.progress, step.kind == Step::Kind::Resume);
      continue;
    }
    const ChunkAddress& address = step.address;
    ObjectPtr& input = inputs[address.log];
    if (!input || input->previous != address.object) input = WEIR_TRY(input_at(address, cursors));
    if (!input || address.chunk >= input->chunks.size()) {
      incomplete.insert(address.log);
      continue;
    }
    WEIR_TRY(run_take(input->chunks[address.chunk], address));
  }
  return {};
}

Result<Cursors> Journal::inherit(const InstanceSpec& spec) {
  const std::vector<Host>& hosts = spec.layout.previous;
  std::vector<std::string> states;
  std::vector<Cursors> cursors;
  progress_ = {kNever, kNever};
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const GroupRange shared = GroupRange::of(i, hosts.size()).within(groups_);
    if (shared.empty()) continue;
    const mesh::LogAddress address = instance_log(spec.stage, spec.layout.generation - 1, i, hosts[i]);
    const std::unique_ptr<mesh::Log> log = context_.network.log(address);
    const ObjectPtr last = WEIR_TRY(last_object(*log));
    if (!last || last->successor.empty()) return fail("it waits for the state of {}", address.name);
    Snapshot snapshot = WEIR_TRY(decode<Snapshot>(WEIR_TRY(read_state(*log, *last))));
    states.push_back(std::move(snapshot.task));
    cursors.push_back(WEIR_TRY(decode<Cursors>(last->cursors)));
    inherited_.push_back({shared, cursors.back(), snapshot.progress.watermark});
    progress_ = {std::min(progress_.frontier, snapshot.progress.frontier),
                 std::min(progress_.watermark, snapshot.progress.watermark)};
  }
  if (states.empty()) return fail("a cluster object is damaged");
  WEIR_TRY(task_.load(states, groups_));
  return Cursors::earliest(cursors);
}

Result<bool> Journal::run_take(const Chunk& chunk, const ChunkAddress& address) {
  if (inherited_.empty() && groups_.to - groups_.from == operators::kKeyGroups)
    return task_.take(chunk, address.origin, nullptr);
  GroupFloors floors;
  floors.fill(kNever);
  const auto set = [&](GroupRange groups, Timestamp floor) {
    groups = groups.within(groups_);
    if (!groups.empty()) std::fill(floors.begin() + groups.from, floors.begin() + groups.to, floor);
  };
  set(groups_, kLongAgo);
  for (const Inherited& each : inherited_)
    set(each.groups, each.cursors.covers(address.generation, address.log, address.object, address.chunk)
                         ? kNever
                         : each.watermark);
  return task_.take(chunk, address.origin, &floors);
}

Result<bool> Journal::take(const Chunk& chunk, const ChunkAddress& address) {
  const bool mattered = WEIR_TRY(run_take(chunk, address));
  if (mattered) steps_.push_back({Step::Kind::Take, address, {}});
  return mattered;
}

void Journal::advance(Progress input, bool after_silence) {
  input = {std::max(input.frontier, progress_.frontier), std::max(input.watermark, progress_.watermark)};
  if (input == progress_ && !after_silence) return;
  task_.advance(progress_ = input, after_silence);
  if (!steps_.empty() && steps_.back().kind == Step::Kind::Advance && !after_silence) steps_.pop_back();
  steps_.push_back({after_silence ? Step::Kind::Resume : Step::Kind::Advance, {}, input});
}

bool Journal::has_caught_up(const Cursors& cursors) const {
  return std::ranges::all_of(inherited_, [&](const Inherited& each) {
    return cursors.covers(each.cursors) && progress_.watermark >= each.watermark;
  });
}

std::string Journal::snapshot(const Cursors& cursors) {
  if (has_caught_up(cursors)) inherited_.clear();
  steps_.clear();
  snapshot_cursors_ = cursors;
  return encode(Snapshot{task_.save(), progress_, inherited_});
}

}  // namespace weir::cluster
