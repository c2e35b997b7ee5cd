#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include "base/fifo.h"
#include "net/broker_socket.h"
#include "net/waker.h"

namespace weir::broker {
class Hub;
struct State;
}  // namespace weir::broker

namespace weir::net {

struct Accepted {
  BrokerSocket socket;
  std::string address;
  bool name_from_certificate = false;
};

// One thread's MQTT connections. Each turn reads every ready socket, gives it all to the broker under
// one hold of its lock, and then writes once to each socket that has output.
class EventLoop {
 public:
  EventLoop(broker::Hub& hub, std::size_t shard);
  ~EventLoop();

  // From any thread.
  void adopt(Accepted accepted);
  void wake() const { waker_.wake(); }
  std::size_t connections() const { return load_; }
  Micros cpu_time();

  // Disconnects every client, and returns once the thread has ended.
  void stop();

 private:
  struct Connection;
  struct Tally;
  struct Output {
    Connection* connection;
    broker::Buffer bytes;
    bool closed;
    bool awaits_drain;
  };

  void run();
  void poll();
  void take_new_connections();
  void on_event(Connection& connection, std::uint32_t events);
  void enlist(Connection& connection);
  void exchange();
  void offer(broker::State& state, Connection& connection);
  void collect(broker::State& state, Connection& connection);
  void write(Output& output);
  bool flush(Connection& connection);
  void linger(Connection& connection, std::uint32_t events);
  void end_lingering();
  void watch(Connection& connection);
  void destroy(std::uint64_t key);

  broker::Hub& hub_;
  const std::size_t shard_;
  Descriptor epoll_;
  Waker waker_;
  std::mutex inbox_mutex_;
  std::vector<Accepted> inbox_;
  std::atomic<std::size_t> load_ = 0;
  std::atomic<bool> stopping_ = false;

  std::unordered_map<std::uint64_t, std::unique_ptr<Connection>> connections_;
  std::uint64_t next_key_ = 0;
  std::unique_ptr<char[]> slab_;  // Where a turn's input is read to.
  std::size_t slab_used_ = 0;
  std::size_t first_event_ = 0;
  bool wakes_promptly_ = false;
  std::vector<Connection*> listed_;  // With something to tell the broker.
  std::vector<Output> outputs_;
  std::unique_ptr<Tally> tally_;
  Fifo<std::pair<Instant, std::uint64_t>> lingering_;
  std::thread thread_;
};

}  // namespace weir::net
