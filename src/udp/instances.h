#pragma once

#include "offload/merger.h"
#include "udp/derive.h"
#include "udp/instance_thread.h"
#include "udp/socket.h"

namespace weir::udp {

// A server's side of its splitters: tells the instances what to compute, sends them events, and merges their
// rows. Instance i runs on host i modulo the number of hosts, and with no remote host those are threads.
class Instances {
 public:
  struct Host {
    std::string name;
    bool answers = false;
    Progress progress;  // Summed over the actions.
  };
  // `rows` is given Row messages, each with one row's values. `answered` says, on any thread, to call
  // collect().
  static Result<std::unique_ptr<Instances>> open(std::span<const std::string> remote, offload::Emit rows,
                                                 std::function<void()> answered);

  // The lanes that split. Others are forgotten.
  void follow(std::span<const Lane* const> lanes);
  void send(const offload::Message& event) { send_to(event.instance % hosts(), event); }
  void advance(std::uint32_t action, Timestamp watermark);
  void flush();
  // Returns whether more may be waiting.
  bool collect(Receiver& receiver, Instant now);
  // About once a second.
  void keep_up(Receiver& receiver, Instant now);

  bool is_behind();
  // Whether every watermark has been answered, and the threads have nothing left.
  bool is_idle();
  void give_up_waiting();

  int socket() const { return socket_.get(); }
  const std::vector<Endpoint>& remote() const { return remote_; }
  std::vector<Host> describe() const;
  std::uint64_t lost_windows(std::uint32_t action) const;
  std::uint64_t unsent() const { return unsent_; }

 private:
  struct Heard {
    int unanswered = 0;  // Definitions; not seconds, since it may be the server that has stalled.
    std::int64_t first_open = INT64_MIN;
    std::uint64_t rows = 0;
    Progress progress;
  };
  struct Splitter {
    Definition definition;
    offload::Merger merger;
    std::vector<Heard> heard;  // From each of its hosts.
    Timestamp watermark = kLongAgo / 2;
  };

  std::size_t hosts() const { return remote_.empty() ? threads_.size() : remote_.size(); }
  void send_to(std::size_t host, const offload::Message& message);
  void tell(std::uint32_t action, const Splitter& splitter, offload::Message::Kind kind);
  void hear(std::size_t host, const offload::Message& message, Instant now);
  bool is_silent(const Heard& heard) const;
  std::int64_t first_open(const Splitter& splitter) const;

  offload::Emit rows_;
  std::function<void()> answered_;
  std::map<std::uint32_t, Splitter> splitters_;

  std::vector<Endpoint> remote_;
  std::vector<bool> reported_silent_;
  Descriptor socket_;
  Sender sender_;
  std::uint64_t unsent_ = 0;

  struct Local {
    std::unique_ptr<InstanceThread> thread;
    MessageList waiting;
  };
  std::vector<Local> threads_;
  std::vector<offload::Message> replies_;
};

}  // namespace weir::udp
