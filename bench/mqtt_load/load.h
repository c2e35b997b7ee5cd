#pragma once

#include <deque>

#include "connection.h"

namespace weir::load {

// All the clients of one run, on one thread.
class Load {
 public:
  // Connects and subscribes everything.
  Load(const Flags& flags, Totals& totals);

  // Publishes until all is delivered, or until it is time to give up.
  void run(Nanos start);

 private:
  void connect_subscribers(const std::string& prefix);
  void connect_publishers(const std::string& prefix);
  void watch(Connection& connection);
  void publish_bulk(std::int64_t due, Nanos now);
  bool exchange(double elapsed);
  void wait(bool may_sleep, Nanos longest);

  const Flags& flags_;
  Totals& totals_;
  Descriptor epoll_;
  std::deque<Connection> idle_;
  std::deque<Connection> subscribers_;
  std::deque<Connection> publishers_;  // The urgent one, if any, is last.
  std::int64_t max_fan_out_ = 1;
  std::int64_t turn_ = 0;
};

}  // namespace weir::load
