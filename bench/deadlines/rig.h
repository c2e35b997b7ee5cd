#pragma once

#include <array>
#include <list>

#include "broker/hub.h"
#include "matching/workload.h"

namespace weir::bench {

struct Trial {
  bool by_deadline = true;
  std::array<double, 2> per_second{};  // Urgent, then bulk.
  std::array<Micros, 2> deadline{};
  Micros length = 0;
  // If not 0, this many messages are kept in the broker, and the rates give only the mix.
  std::size_t window = 0;
};

struct Tally {
  std::size_t sent = 0;
  std::size_t in_time = 0;
  std::size_t before_end = 0;  // Delivered while messages were still being sent.
};

// The real broker and its matching threads, with this thread in place of the sockets.
class Rig {
 public:
  Rig(store::Store& store, std::size_t cores);

  // Of the published workload.
  void add_equalities(std::size_t channel, std::size_t count);
  // On the bulk channel: filters that have to be evaluated, and never pass. None is ever removed.
  void add_costly(std::size_t total);
  std::array<Tally, 2> run(const Trial& trial);

 private:
  struct Output {
    broker::Buffer bytes;
    Instant watched;  // When it was taken, if it is the watcher's.
  };
  struct Sent {
    Instant due;
    Instant delivered = kNever;
  };

  broker::Client& connect();
  void feed(broker::Client& client, std::string_view bytes);
  void subscribe(std::size_t channel, const std::vector<std::string>& conditions);
  void drain(broker::State& state);
  void note_deliveries(const Output& output);
  void add_input(std::size_t channel, Instant due);
  // One turn of an event loop. False once nothing is left to do.
  bool exchange();
  std::array<Tally, 2> tally(const Trial& trial, Instant end) const;
  void reset(const Trial& trial);

  std::size_t cores_;
  Workload workload_{false};
  std::vector<std::string> events_;
  std::size_t costly_ = 0;
  std::list<broker::Client> clients_;
  broker::Client* publisher_ = nullptr;
  broker::Client* watcher_ = nullptr;  // Gets every message.
  std::array<std::vector<Sent>, 2> sent_;
  std::array<std::size_t, 2> next_expected_{};
  std::array<std::size_t, 2> undelivered_{};
  std::array<Micros, 2> deadlines_{};
  std::mt19937_64 random_{1};
  std::string input_;
  std::vector<Output> taken_;  // Under the broker's lock.
  std::unique_ptr<broker::Hub> hub_;
};

}  // namespace weir::bench
