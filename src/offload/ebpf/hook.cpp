#include "offload/ebpf/hook.h"

#include <bpf/libbpf.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>
#include <memory>

namespace weir::offload {
namespace {

// Weir's filter is known by these. It comes after those that `tc` numbers itself, so that they still apply.
constexpr std::uint32_t kHandle = 0x77656972;  // "weir"
constexpr std::uint32_t kPriority = 0xf000;

struct Filter {
  explicit Filter(int index) {
    libbpf_set_print(nullptr);
    std::memset(&hook, 0, sizeof hook);  // libbpf checks the padding too.
    std::memset(&options, 0, sizeof options);
    hook.sz = sizeof hook;
    hook.ifindex = index;
    hook.attach_point = BPF_TC_INGRESS;
    options.sz = sizeof options;
    options.handle = kHandle;
    options.priority = kPriority;
  }
  bool exists() { return bpf_tc_query(&hook, &options) == 0; }
  int remove() { return -bpf_tc_detach(&hook, &options); }

  bpf_tc_hook hook;
  bpf_tc_opts options;
};

Result<int> index_of(const std::string& interface) {
  const unsigned index = interface.size() < IF_NAMESIZE ? if_nametoindex(interface.c_str()) : 0;
  if (index == 0) return fail("there is no interface '{}'", interface);
  return static_cast<int>(index);
}

// An abstract socket's name belongs to its network namespace, and is freed when its process ends.
Result<Descriptor> claim(const std::string& interface, int index) {
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = fmt::format("weir-offload-{}", index);
  name.copy(address.sun_path + 1, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0)
    return fail("a server that is running has attached to {}", interface);
  return socket;
}

Result<void> check_has_ethernet_frames(const std::string& interface, int socket) {
  ifreq request{};
  interface.copy(request.ifr_name, IF_NAMESIZE - 1);
  const int type = ioctl(socket, SIOCGIFHWADDR, &request) == 0 ? request.ifr_hwaddr.sa_family : -1;
  if (type != ARPHRD_ETHER && type != ARPHRD_LOOPBACK)
    return fail("{} is not an Ethernet interface", interface);
  return {};
}

Failure refuse(std::string_view action, const std::string& interface, int error) {
  return fail("cannot {} {}: {}", action, interface,
              error == EPERM ? "that takes root or CAP_NET_ADMIN" : std::strerror(error));
}

}  // namespace

Result<Hook> Hook::attach(const std::string& interface, int program) {
  const int index = WEIR_TRY(index_of(interface));
  Descriptor claimed = WEIR_TRY(claim(interface, index));
  WEIR_TRY(check_has_ethernet_frames(interface, claimed.get()));
  Filter filter(index);
  if (const int error = -bpf_tc_hook_create(&filter.hook); error != 0 && error != EEXIST)
    return refuse("attach to", interface, error);
  filter.options.prog_fd = program;
  filter.options.flags = BPF_TC_F_REPLACE;
  if (const int error = -bpf_tc_attach(&filter.hook, &filter.options); error != 0)
    return refuse("attach to", interface, error);
  return Hook(index, std::move(claimed));
}

// The clsact qdisc stays, since others may have filters on it.
Hook::~Hook() {
  if (claim_) Filter(index_).remove();
}

bool Hook::is_in_place() const { return Filter(index_).exists(); }

Result<bool> remove_leftover(const std::string& interface) {
  const int index = WEIR_TRY(index_of(interface));
  if (!Filter(index).exists()) return false;
  const Descriptor claimed = WEIR_TRY(claim(interface, index));
  if (const int error = Filter(index).remove(); error != 0) return refuse("detach from", interface, error);
  return true;
}

std::vector<std::string> remove_leftovers() {
  std::vector<std::string> cleaned;
  const std::unique_ptr<struct if_nameindex[], decltype(&if_freenameindex)> all(if_nameindex(),
                                                                                if_freenameindex);
  for (std::size_t i = 0; all && all[i].if_index != 0; ++i) {
    if (remove_leftover(all[i].if_name).value_or(false)) cleaned.emplace_back(all[i].if_name);
  }
  return cleaned;
}

}  // namespace weir::offload
