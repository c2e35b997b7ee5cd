#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <mutex>
#include <random>

#include "mesh/network.h"

namespace weir::cluster {

// What the nodes of a test share in place of NATS. Some appends are stored and yet reported as timed out.
struct Memory {
  struct Stream {
    std::map<std::uint64_t, mesh::Record> records;
    std::uint64_t last = 0;
  };
  std::mutex mutex;
  std::map<std::string, Stream> streams;
  std::map<std::pair<std::string, std::string>, std::string> entries;
  std::vector<mesh::Member> members;
  std::mt19937 random{1};
  unsigned timeouts_in_100 = 0;

  std::mutex listeners_mutex;
  std::multimap<std::string, mesh::Network::Handler, std::less<>> listeners;
};

class MemoryLog final : public mesh::Log {
 public:
  MemoryLog(Memory& memory, std::string name) : memory_(memory), name_(std::move(name)) {}

  Result<> create(std::uint64_t) override {
    const std::lock_guard lock(memory_.mutex);
    if (stream().last == 0) store({"seed", ""});
    return {};
  }
  Result<std::uint64_t> last_sequence() override {
    const std::lock_guard lock(memory_.mutex);
    return stream().last;
  }
  Result<std::optional<mesh::Record>> last(std::string_view filter) override {
    const std::lock_guard lock(memory_.mutex);
    for (auto each = stream().records.rbegin(); each != stream().records.rend(); ++each) {
      if (matches(filter, each->second)) return each->second;
    }
    return std::nullopt;
  }
  Result<std::optional<mesh::Record>> next(std::uint64_t sequence, std::string_view filter) override {
    const std::vector<mesh::Record> found = *read(sequence, 1, filter);
    return found.empty() ? std::nullopt : std::optional(found.front());
  }
  Result<std::vector<mesh::Record>> read(std::uint64_t from, std::size_t count,
                                         std::string_view filter) override {
    const std::lock_guard lock(memory_.mutex);
    std::vector<mesh::Record> found;
    for (auto each = stream().records.lower_bound(from);
         each != stream().records.end() && found.size() < count; ++each) {
      if (matches(filter, each->second)) found.push_back(each->second);
    }
    return found;
  }
  Result<Appended> append(std::uint64_t last, std::span<const mesh::Record> records) override {
    const std::lock_guard lock(memory_.mutex);
    for (const mesh::Record& record : records) {
      if (record.bytes.size() > kMaxRecordBytes) return fail("too large");
      if (stream().last == last++) store(record);
      if (!stream().records.contains(last) || stream().records[last].bytes != record.bytes)
        return Appended::kFenced;
      if (memory_.random() % 100 < memory_.timeouts_in_100) return fail("timed out");
    }
    return Appended::kDone;
  }
  Result<std::optional<std::uint64_t>> add(const mesh::Record&) override { return fail("not used by rules"); }
  Result<std::uint64_t> purge_below(std::uint64_t sequence) override {
    const std::lock_guard lock(memory_.mutex);
    stream().records.erase(stream().records.begin(), stream().records.lower_bound(sequence));
    return sequence;
  }
  Result<> erase() override {
    const std::lock_guard lock(memory_.mutex);
    memory_.streams.erase(name_);
    return {};
  }

 private:
  static bool matches(std::string_view filter, const mesh::Record& record) {
    return record.name.starts_with(filter.substr(0, filter.size() - 1));
  }
  Memory::Stream& stream() { return memory_.streams[name_]; }
  void store(mesh::Record record) {
    record.sequence = ++stream().last;
    stream().records[record.sequence] = record;
  }

  Memory& memory_;
  std::string name_;
};

class MemoryNetwork final : public mesh::Network {
 public:
  MemoryNetwork(Memory& memory, const std::string& name) : memory_(memory) {
    self_.name = name;
    memory.members.push_back(self_);
  }

  const mesh::Member& self() const override { return self_; }
  std::vector<mesh::Member> members() const override { return memory_.members; }
  bool connected() const override { return true; }
  mesh::Health health() const override { return {}; }
  Result<> forget(const std::string&) override { return fail("not used by rules"); }

  void put(const std::string& key, std::string value) override {
    const std::lock_guard lock(memory_.mutex);
    value.empty() ? void(memory_.entries.erase({self_.name, key}))
                  : void(memory_.entries[{self_.name, key}] = value);
  }
  Result<> sync() override { return {}; }
  std::vector<mesh::Entry> entries(std::string_view prefix) const override {
    const std::lock_guard lock(memory_.mutex);
    std::vector<mesh::Entry> found;
    for (const auto& [name, value] : memory_.entries) {
      if (name.second.starts_with(prefix)) found.push_back({name.first, name.second, value});
    }
    return found;
  }
  std::unique_ptr<mesh::Listening> watch(std::function<void()>) override { return nullptr; }

  // In order, on a thread of the receiver's as with NATS, so that no caller's lock is held.
  void signal(const mesh::Site&, std::string_view subject, std::string_view bytes) override {
    const std::lock_guard lock(memory_.mutex);
    outbox_.emplace_back(subject, bytes);
  }
  void deliver_signals() {
    std::unique_lock lock(memory_.mutex);
    const auto signals = std::exchange(outbox_, {});
    lock.unlock();
    const std::lock_guard listening(memory_.listeners_mutex);
    for (const auto& [subject, bytes] : signals) {
      for (auto [each, end] = memory_.listeners.equal_range(subject); each != end; ++each)
        each->second(bytes);
    }
  }
  std::unique_ptr<mesh::Listening> listen(const mesh::Site&, std::string_view subject,
                                          Handler handler) override {
    struct Listener final : mesh::Listening {
      Listener(Memory& memory, decltype(Memory::listeners)::iterator place) : memory(memory), place(place) {}
      ~Listener() override {
        const std::lock_guard lock(memory.listeners_mutex);
        memory.listeners.erase(place);
      }
      Memory& memory;
      decltype(Memory::listeners)::iterator place;
    };
    const std::lock_guard lock(memory_.listeners_mutex);
    return std::make_unique<Listener>(memory_, memory_.listeners.emplace(subject, std::move(handler)));
  }

  std::unique_ptr<mesh::Listening> serve(std::string_view, Responder) override { return nullptr; }
  Result<std::string> ask(std::string_view, std::string_view, std::string_view, Micros) override {
    return fail("no answer");
  }
  std::unique_ptr<mesh::Log> log(const mesh::LogAddress& address) override {
    return std::make_unique<MemoryLog>(memory_, address.name);
  }
  Result<std::vector<std::string>> log_names(const mesh::Site&) override { return {}; }

 private:
  Memory& memory_;
  mesh::Member self_;
  std::vector<std::pair<std::string, std::string>> outbox_;
};

}  // namespace weir::cluster
