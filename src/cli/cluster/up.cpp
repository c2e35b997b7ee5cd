#include <fcntl.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>
#include <sstream>

#include "access/secret.h"
#include "base/file.h"
#include "cli/cluster/children.h"
#include "cli/interrupt.h"
#include "cli/report.h"
#include "data/json_object.h"
#include "mesh/setup/node_files.h"
#include "server/api_guard.h"
#include "server/config.h"

namespace weir::cli {
namespace {

constexpr std::int64_t kMaxCore = 9, kMaxLeaves = 32;
constexpr std::size_t kPortsEach = 5;
constexpr Micros kPatience = 2 * kMinute;

struct UpOptions {
  std::int64_t nodes = 0;
  std::int64_t leaves = 0;
  std::int64_t threads = 0;
  std::string folder = "weir-cluster";
  std::string config;
  bool json = false;
};

// What stays the same from run to run, in DIR/layout.
struct Layout {
  std::int64_t nodes = 0;
  std::string password = access::random_hex(16);
  std::vector<std::uint16_t> ports;
};

bool is_free(std::uint16_t port) {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  return bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// Below the range of outgoing connections, one of which could take the port of a node that is down.
Result<> choose_ports(std::vector<std::uint16_t>& ports) {
  std::random_device random;
  for (std::uint16_t& port : ports) {
    for (int tries = 0; port == 0 || std::ranges::count(ports, port) > 1 || !is_free(port); ++tries) {
      if (tries == 1000) return fail("cannot find a free port on 127.0.0.1");
      port = std::uniform_int_distribution<std::uint16_t>(20'000, 32'000)(random);
    }
  }
  return {};
}

Result<Layout> settle_layout(const UpOptions& options, const std::string& path) {
  Layout layout{options.nodes};
  if (file_exists(path)) {
    std::istringstream text(WEIR_TRY(read_file(path)));
    int version = 0;
    if (!(text >> version >> layout.nodes >> layout.password) || version != 1)
      return fail("cannot read '{}'", path);
    for (std::uint16_t port = 0; text >> port;) layout.ports.push_back(port);
  }
  if (layout.nodes != options.nodes)
    return fail("the cluster in '{}' has {} nodes, not {}; give that number, or another folder",
                options.folder, layout.nodes, options.nodes);
  layout.ports.resize(
      std::max<std::size_t>(layout.ports.size(), kPortsEach * (options.nodes + options.leaves)));
  WEIR_TRY(choose_ports(layout.ports));
  std::string text = fmt::format("1 {} {}", layout.nodes, layout.password);
  for (const std::uint16_t port : layout.ports) text += fmt::format(" {}", port);
  WEIR_TRY(replace_file(path, text + '\n', 0600));
  return layout;
}

class LocalCluster {
 public:
  explicit LocalCluster(const UpOptions& options) : options_(options) {}
  LocalCluster(const LocalCluster&) = delete;
  LocalCluster& operator=(const LocalCluster&) = delete;

  // The Weirs go first, while they still have NATS.
  ~LocalCluster() {
    for (Child Node::* process : {&Node::weir, &Node::nats}) {
      for (const Node& node : nodes_) (node.*process).ask_to_stop();
      for (Node& node : nodes_) node.*process = Child();
    }
  }

  Result<> write_files(const std::string& nats_server) {
    const std::string extra = options_.config.empty() ? "" : WEIR_TRY(read_file(options_.config));
    std::error_code error;
    const std::string root = std::filesystem::absolute(options_.folder, error).lexically_normal() / "";
    std::filesystem::create_directories(root, error);
    lock_ = Descriptor(::open(root.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!lock_) return fail_on_file("use the folder", options_.folder);
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
      return fail("the cluster in '{}' is running already", options_.folder);
    const Layout layout = WEIR_TRY(settle_layout(options_, root + "layout"));

    mesh::ClusterPlan plan{.password = layout.password,
                           .can_sync = has_sync_interval(nats_server),
                           .takes_leaves = options_.leaves > 0};
    for (std::int64_t i = 0; i < options_.nodes + options_.leaves; ++i) {
      const bool leaf = i >= options_.nodes;
      const std::string name =
          leaf ? fmt::format("leaf{}", i - options_.nodes + 1) : fmt::format("n{}", i + 1);
      const std::uint16_t* ports = &layout.ports[i * kPortsEach];
      const auto address = [&](int which) { return fmt::format("127.0.0.1:{}", ports[which]); };
      plan.nodes.push_back({name, "127.0.0.1", true, leaf, ports[0], ports[1], ports[2]});
      nodes_.push_back({name, root + name + '/', address(0), address(3), address(4)});
    }
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      const std::string config = fmt::format(
          "[[listener]]\naddress = \"{}\"\n\n[http]\naddress = \"{}\"\n\n{}\n{}", node.mqtt, node.http,
          mesh::cluster_table(plan, plan.nodes[i]), extra.substr(extra.starts_with("\xEF\xBB\xBF") ? 3 : 0));
      std::filesystem::create_directory(node.folder, error);
      WEIR_TRY(
          replace_file(node.folder + "nats.conf", mesh::nats_config(plan, plan.nodes[i], node.folder), 0600));
      WEIR_TRY(replace_file(node.folder + "weir.toml", config, 0600));
      WEIR_TRY(server::check_config(node.folder + "weir.toml"));
    }
    return {};
  }

  Result<> start(const std::string& nats_server) {
    std::error_code error;
    const std::string weir = std::filesystem::read_symlink("/proc/self/exe", error);
    for (Node& node : nodes_)
      node.nats = WEIR_TRY(Child::start({nats_server, "-c", node.folder + "nats.conf"}, node.folder,
                                        node.folder + "nats.log"));
    for (Node& node : nodes_) {
      node.weir = WEIR_TRY(Child::start({weir, "serve", "-c", node.folder + "weir.toml", "--data",
                                         node.folder + "data", "--threads", std::to_string(options_.threads)},
                                        node.folder, node.folder + "weir.log"));
    }
    const Instant deadline = monotonic_now() + kPatience;
    for (const Node& node : nodes_) {
      while (!interrupted() && !is_ready(node)) {
        if (const auto ended = reap()) return fail("{}", *ended);
        if (monotonic_now() > deadline)
          return fail("node {} did not join the cluster; see {}weir.log", node.name, node.folder);
        pause();
      }
    }
    return {};
  }

  Result<> announce() const {
    std::vector<std::string> lines;
    for (const Node& node : nodes_) {
      lines.push_back(JsonObject()
                          .add("node", node.name)
                          .add("mqtt", node.mqtt)
                          .add("http", node.http)
                          .add("token", WEIR_TRY(server::load_or_make_token(node.folder + "data")))
                          .add("pid", node.weir.pid())
                          .add("nats", node.nats_address)
                          .add("nats_pid", node.nats.pid())
                          .add("data", node.folder + "data")
                          .take());
    }
    if (options_.json) {
      for (const std::string& line : lines) fmt::print("{}\n", line);
    } else {
      Report().table("The cluster is ready", Value::json(json_array(lines)),
                     {"node", "mqtt", "http", "pid", "nats_pid", "data"});
      fmt::print("\nTry: weir cluster status --data {}data\nCtrl-C stops it.\n", nodes_.front().folder);
    }
    std::fflush(stdout);
    return {};
  }

  void watch() {
    for (; !interrupted(); pause()) {
      while (const auto ended = reap()) fmt::print(stderr, "weir: {}\n", *ended);
    }
  }

 private:
  struct Node {
    std::string name, folder, nats_address, mqtt, http;
    Child weir, nats;
  };

  static void pause() { usleep(50 * kMillisecond); }

  bool is_ready(const Node& node) const {
    Report report;
    const Result<Value> status =
        ApiClient::open({.server = "http://" + node.http, .data = node.folder + "data"})
            .and_then([&](const ApiClient& client) { return report.fetch(client, "cluster"); });
    if (!status || !report.get(*status, "ready").is_true()) return false;
    const std::vector<Value> members = report.items(report.get(*status, "nodes"));
    return std::ranges::all_of(nodes_, [&](const Node& wanted) {
      return std::ranges::any_of(members, [&](Value member) {
        return report.text(member, "name") == wanted.name && report.get(member, "up").is_true();
      });
    });
  }

  std::optional<std::string> reap() {
    for (Node& node : nodes_) {
      if (const auto how = node.weir.reap())
        return fmt::format("node {} {}; see {}weir.log", node.name, *how, node.folder);
      if (const auto how = node.nats.reap())
        return fmt::format("the NATS server of {} {}; see {}nats.log", node.name, *how, node.folder);
    }
    return std::nullopt;
  }

  const UpOptions& options_;
  Descriptor lock_;
  std::vector<Node> nodes_;
};

ExitStatus up(const UpOptions& options) {
  if (options.nodes < 1 || options.nodes > kMaxCore || options.leaves < 0 || options.leaves > kMaxLeaves)
    return report(
        fail("a local cluster has 1 to {} nodes, and up to {} leaves", kMaxCore, kMaxLeaves).value(),
        kBadUsage);
  if (options.folder.empty()) return report({"--dir needs the name of a folder"}, kBadUsage);
  const Result<std::string> nats_server = find_nats_server();
  if (!nats_server) return report(nats_server.error(), kFailed);
  catch_interrupts();
  std::signal(SIGPIPE, SIG_IGN);
  LocalCluster cluster(options);
  if (const Result<> written = cluster.write_files(*nats_server); !written)
    return report(written.error(), kBadUsage);
  Result<> started = cluster.start(*nats_server);
  if (started && !interrupted()) started = cluster.announce();
  if (!started) return report(started.error(), kFailed);
  cluster.watch();
  return kDone;
}

}  // namespace

Command cluster_up_command() {
  const auto options = std::make_shared<UpOptions>();
  return {"up",
          "Run a cluster on this machine, to try it",
          "weir cluster up 3 --dir trial",
          {{"nodes", &options->nodes, "How many core nodes", true},
           {"--dir", &options->folder, "Their folder; one used before resumes that cluster (./weir-cluster)"},
           {"--leaves", &options->leaves, "How many leaf sites beside them (0)"},
           {"-c,--config", &options->config, "Tables to append to each node's weir.toml; give paths in full"},
           {"--threads", &options->threads, "Event loops of each node (one for each core)"},
           {"--json", &options->json, "Print a line of JSON for each node"}},
          [options] { return up(*options); }};
}

}  // namespace weir::cli
