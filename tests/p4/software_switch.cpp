#include "p4/software_switch.h"

#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace weir::offload::p4 {
namespace {

constexpr std::size_t kFramesAtOnce = 16;  // Few enough for the switch's capture buffer.
constexpr int kPatienceSeconds = 60;

// Flooded, so that once it has left by a port, all that was before it has.
const std::string kMarker = std::string(12, '\xfe') + "\x88\xb5" + std::string(46, 'm');

Result<Descriptor> open_wire(const std::string& name) {
  Descriptor wire(::socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0));
  const sockaddr_ll address{AF_PACKET, htons(ETH_P_ALL), static_cast<int>(::if_nametoindex(name.c_str()))};
  const timeval patience{kPatienceSeconds, 0};
  const int room = 16 << 20;
  ::setsockopt(wire.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  ::setsockopt(wire.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room);
  if (::bind(wire.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_on_file("open", name);
  return wire;
}

}  // namespace

std::string SoftwareSwitch::obstacle() {
  for (const char* program : {"p4c-bm2-ss", "simple_switch", "simple_switch_CLI", "ip"}) {
    if (std::system(fmt::format("command -v {} >/dev/null", program).c_str()) != 0)
      return fmt::format("{} is not on PATH", program);
  }
  return ::geteuid() == 0 ? "" : "a network namespace needs root";
}

SoftwareSwitch::~SoftwareSwitch() {
  if (process_ <= 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

Result<std::string> SoftwareSwitch::shell(const std::string& command) {
  const int status = std::system(fmt::format("cd '{}' && ({}) >output 2>&1", folder_, command).c_str());
  std::string output = WEIR_TRY(read_file(folder_ + "/output"));
  if (status != 0) return fail("{} failed:\n{}", command, output);
  return output;
}

Result<void> SoftwareSwitch::start(const std::string& program) {
  if (::unshare(CLONE_NEWNET) != 0) return fail_on_file("make", "a network namespace");
  WEIR_TRY(replace_file(folder_ + "/weir.p4", program, 0644));
  WEIR_TRY(shell("p4c-bm2-ss --Werror -o weir.json weir.p4"));
  WEIR_TRY(shell("ip link set lo up; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; true"));
  std::string command = fmt::format("cd '{}' && exec simple_switch weir.json >log 2>&1", folder_);
  for (unsigned port = 0; port < kPorts; ++port) {
    WEIR_TRY(
        shell(fmt::format("ip link add wire{0} up type veth peer port{0} && ip link set port{0} up", port)));
    wires_.push_back(WEIR_TRY(open_wire(fmt::format("wire{}", port))));
    command += fmt::format(" -i {0}@port{0}", port);
  }
  process_ = ::fork();
  if (process_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    ::_exit(127);
  }
  for (int second = 0; second < kPatienceSeconds; ++second, ::sleep(1)) {
    if (shell("simple_switch_CLI </dev/null")) return {};
  }
  return fail("the switch did not start:\n{}", read_file(folder_ + "/log").value_or(""));
}

Result<void> SoftwareSwitch::give(const std::string& commands) {
  WEIR_TRY(replace_file(folder_ + "/commands", commands, 0644));
  const std::string output = WEIR_TRY(shell("simple_switch_CLI <commands"));
  // It exits with 0 whatever happened.
  for (const char* complaint : {"Error", "Invalid", "Unknown"}) {
    if (const std::size_t at = output.find(complaint); at != std::string::npos)
      return fail("{}", output.substr(at, 300));
  }
  return {};
}

Result<std::vector<SoftwareSwitch::Frames>> SoftwareSwitch::exchange(const Frames& frames) {
  std::vector<Frames> left(kPorts);
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (!write_all(wires_[0].get(), frames[i])) return fail_on_file("send on", "wire0");
    if (i % kFramesAtOnce == kFramesAtOnce - 1 || i + 1 == frames.size()) WEIR_TRY(collect(left));
  }
  return left;
}

Result<void> SoftwareSwitch::collect(std::vector<Frames>& left) {
  if (!write_all(wires_[0].get(), kMarker)) return fail_on_file("send on", "wire0");
  for (unsigned port = 1; port < kPorts; ++port) {
    for (;;) {
      std::string frame(ETH_FRAME_LEN, '\0');
      const ssize_t size = ::recv(wires_[port].get(), frame.data(), frame.size(), 0);
      if (size < 0) return fail("the switch went silent:\n{}", read_file(folder_ + "/log").value_or(""));
      frame.resize(static_cast<std::size_t>(size));
      if (frame == kMarker) break;
      left[port].push_back(std::move(frame));
    }
  }
  return {};
}

}  // namespace weir::offload::p4
