#include "udp/instance.h"

#include <poll.h>

#include <algorithm>

#include "base/log.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "udp/socket.h"

namespace weir::cli {
namespace {

using offload::Message;

struct InstanceOptions {
  std::string listen;
  std::vector<std::string> servers;
};

class InstanceServer {
 public:
  InstanceServer(Descriptor socket, std::vector<udp::Endpoint> allowed)
      : socket_(std::move(socket)), allowed_(std::move(allowed)) {}

  void run() {
    for (Instant next_sweep = 0; !interrupted();) {
      pollfd watched[] = {{socket_.get(), POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};
      poll(watched, 2, kMinute / kMillisecond);
      handle(receiver_.receive(socket_.get()));
      if (monotonic_now() < next_sweep) continue;
      next_sweep = monotonic_now() + kMinute;
      host_.forget_silent(wall_now());
      std::erase_if(servers_, [this](const auto& server) { return !host_.runs(server.first); });
    }
  }

 private:
  void handle(std::span<const udp::Receiver::Datagram> datagrams) {
    messages_.clear();
    for (const udp::Receiver::Datagram& datagram : datagrams) {
      const std::optional<Message> message = offload::parse_message(datagram.bytes);
      if (std::ranges::none_of(allowed_,
                               [&](const udp::Endpoint& host) { return host.same_host(datagram.from); })) {
        log::warning("ignored a datagram from {}, which no --server names", datagram.from.text());
      } else if (!message) {
        log::warning("ignored a datagram from {}, which is not in a format that this version reads",
                     datagram.from.text());
      } else {
        if (message->kind == Message::Kind::Define) servers_[message->action] = datagram.from;
        messages_.push_back(*message);
      }
    }
    host_.handle(messages_, wall_now(), [this](const Message& reply) {
      offload::append_message(reply, sender_.add(servers_[reply.action]));
    });
    if (const std::size_t unsent = sender_.send(socket_.get()); unsent > 0)
      log::error("{} replies could not be sent", unsent);
  }

  Descriptor socket_;
  std::vector<udp::Endpoint> allowed_;
  std::map<std::uint32_t, udp::Endpoint> servers_;  // By action.
  udp::InstanceHost host_;
  udp::Receiver receiver_;
  udp::Sender sender_;
  std::vector<Message> messages_;
};

ExitStatus run_instance(const InstanceOptions& options) {
  const Result<net::Address> address = net::parse_listen_address(options.listen);
  if (!address) return report(address.error(), kBadUsage);
  std::vector<udp::Endpoint> allowed;
  for (const std::string& host :
       options.servers.empty() ? std::vector<std::string>{"127.0.0.1", "::1"} : options.servers) {
    const Result<udp::Endpoint> endpoint = udp::Endpoint::of({host});
    if (!endpoint) return report(endpoint.error(), kBadUsage);
    allowed.push_back(*endpoint);
  }
  Result<Descriptor> socket = udp::bind_socket(*address, udp::Overrun::Wait);
  if (!socket) return report(socket.error(), kFailed);
  catch_interrupts();
  log::info("instance listening on {}", udp::local_endpoint(socket->get()).text());
  InstanceServer(std::move(*socket), std::move(allowed)).run();
  return kDone;
}

}  // namespace

Command offload_instance_command() {
  const auto options = std::make_shared<InstanceOptions>();
  return {"instance",
          "Compute windows for a server that lists this address under [offload]",
          "weir offload instance --listen 10.0.0.2:7000 --server 10.0.0.1",
          {{"--listen", &options->listen, "The IP address and UDP port to listen on", true},
           {"--server", &options->servers,
            "An IP address to take work from: a server's or a switch's (loopback)"}},
          [options] { return run_instance(*options); }};
}

}  // namespace weir::cli
