#pragma once

#include <linux/net_tstamp.h>
#include <sys/socket.h>

#include <functional>
#include <memory>

#include "base/file.h"
#include "net/address.h"
#include "probe/tally.h"

namespace weir::probe {

Nanos wall_nanos();

struct Endpoint {
  net::Address address;
  sockaddr_storage storage{};
  socklen_t size = 0;

  static Result<Endpoint> resolve(const net::Address& address);
};

// A UDP socket whose packets the kernel stamps as they reach the driver and as they leave it.
class StampedSocket {
 public:
  static Result<StampedSocket> open(const Endpoint& local);

  int fd() const { return fd_.get(); }
  std::uint16_t port() const;
  // Datagrams that found the receive buffer full.
  std::uint64_t overflowed() const;

  Result<> send(std::string_view bytes, const Endpoint& to) const;
  // These never wait. A departure's number counts the calls of send() from 0.
  void read_arrivals(const std::function<void(std::string_view, Stamp)>& take) const;
  void read_departures(const std::function<void(std::uint32_t, Stamp)>& take) const;

 private:
  explicit StampedSocket(Descriptor fd) : fd_(std::move(fd)) {}

  Descriptor fd_;
};

// Has a network card stamp every packet, and puts its setting back at the end.
class CardStamping {
 public:
  static Result<std::unique_ptr<CardStamping>> enable(const std::string& interface);
  ~CardStamping();

 private:
  explicit CardStamping(std::string interface) : interface_(std::move(interface)) {}

  std::string interface_;
  std::optional<hwtstamp_config> earlier_;
};

}  // namespace weir::probe
