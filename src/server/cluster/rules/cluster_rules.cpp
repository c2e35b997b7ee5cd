#include "server/cluster/rules/cluster_rules.h"

#include "base/log.h"
#include "base/text.h"
#include "cluster/object_text.h"
#include "mesh/interest.h"
#include "server/cluster/rules/kept_reply.h"
#include "server/json_response.h"
#include "server/rules/rule_policy.h"

namespace weir::server {
namespace {

constexpr std::string_view kStatus = "rules-status", kConfirm = "rules-confirm", kSql = "rules-sql";
constexpr Micros kStatusTimeout = kSecond, kConfirmTimeout = 8 * kSecond, kSqlTimeout = 30 * kSecond;
constexpr Micros kCatchingUp = 2 * kSecond, kSpreading = 4 * kSecond, kStarting = 2 * kSecond;
constexpr std::chrono::milliseconds kPollPeriod{5};

struct Stamp {
  std::string key;
  Timestamp stamp = 0;

  static auto fields(auto& self) { return std::tie(self.key, self.stamp); }
};

struct Answer {
  std::int32_t status = 0;
  std::string body;

  static auto fields(auto& self) { return std::tie(self.status, self.body); }
};

template <typename T>
Result<T> open_packed(std::string_view bytes) {
  return cluster::decode<T>(WEIR_TRY(cluster::unpack(bytes)));
}

bool wait_for(Micros longest, const std::function<bool()>& condition) {
  for (const Instant end = monotonic_now() + longest; !condition();
       std::this_thread::sleep_for(kPollPeriod)) {
    if (monotonic_now() > end) return false;
  }
  return true;
}

}  // namespace

ClusterRules::ClusterRules(mesh::Network& network, std::shared_ptr<cluster::Advisor> advisor, Host host)
    : advisor_(std::move(advisor)),
      host_(std::move(host)),
      context_(network, *advisor_),
      publisher_(context_) {}

Result<std::unique_ptr<ClusterRules>> ClusterRules::open(Server& server, ClusterService& service,
                                                         std::shared_ptr<cluster::Advisor> advisor,
                                                         connectors::Outbox& outbox, Host host) {
  mesh::Network& network = *service.network();
  std::unique_ptr<ClusterRules> made(new ClusterRules(network, std::move(advisor), std::move(host)));
  ClusterRules& self = *made;
  broker::LocalBroker& broker = server.broker();
  self.launcher_ = programs::make_launcher(server.setup().config.operators);
  self.configure(server.setup());
  self.context_.hosting = [&self](const std::atomic<bool>& stopping) {
    const std::lock_guard lock(self.mutex_);
    return cluster::Hosting{self.operators_, {.launcher = self.launcher_, .stop = &stopping}};
  };
  self.context_.retained = [&broker](const std::string& filter, const auto& visit) {
    for (const broker::SharedMessage& message : broker.retained(filter))
      visit(message->topic, message->payload);
  };
  self.context_.publish_rejection = [&broker](const std::string& topic, const std::string& rejection) {
    if (const Result<> sent = broker.commit({.messages = {{topic, rejection}}}); !sent)
      log::error("{}", sent.error().message);
  };
  // So that a new node's rule files meet the rules that the cluster has.
  if (!server.setup().options.rule_files.empty())
    wait_for(kCatchingUp, [&] { return network.health().caught_up; });

  // The first call can overlap the watcher's, and must not store its older answer last.
  const auto note_shares = [&self, &network, turn = std::make_shared<std::mutex>()] {
    const std::lock_guard one_at_a_time(*turn);
    std::string shares = mesh::shares_of_this_node(network);
    const std::lock_guard lock(self.mutex_);
    self.shares_ = std::move(shares);
  };
  self.services_.push_back(network.watch(note_shares));
  note_shares();
  self.supervisor_ = WEIR_TRY(Supervisor::start(self.context_, self.destinations(broker, outbox),
                                                [&self] { self.host_.adopt([] {}); }));
  self.services_.push_back(network.serve(kStatus, [&self](std::string_view) {
    return cluster::pack(cluster::encode(self.supervisor_->status()));
  }));
  self.services_.push_back(network.serve(kConfirm, std::bind_front(&ClusterRules::confirm_here, &self)));
  self.services_.push_back(network.serve(kSql, std::bind_front(&ClusterRules::run_forwarded, &self)));
  service.describe_objects(cluster::object_as_text);
  self.gatherer_.start("weir-status", [&self] { return self.gather(); });
  service.set_work_status(std::bind_front(&ClusterRules::refresh, &self), [&self](JsonObject& json) {
    self.overview()->add_flowgraph(json);
    json.add("rule_backlog", self.supervisor_->backlog());
  });
  return made;
}

Destinations ClusterRules::destinations(broker::LocalBroker& broker, connectors::Outbox& outbox) {
  const auto check_target = [this](const plan::Sink& sink, std::string_view target) {
    const std::lock_guard lock(mutex_);
    return check_row_target(sink, target, *allow_);
  };
  const auto shares = [this] {
    const std::lock_guard lock(mutex_);
    return shares_;
  };
  return {broker, outbox, check_target, shares};
}

void ClusterRules::stop_serving() {
  services_.clear();
  gatherer_.stop();
  {
    const std::lock_guard lock(gate_->mutex);
    gate_->open = false;
  }
  std::list<std::future<void>> running;  // Waited for once the lock is free.
  const std::lock_guard lock(mutex_);
  running.swap(errands_);
}

ClusterRules::~ClusterRules() { stop_serving(); }

void ClusterRules::configure(const Setup& setup) {
  context_.max_wait = setup.config.rules.max_wait;
  context_.max_instances = static_cast<std::size_t>(setup.config.elastic.max_replicas);
  launcher_->configure(setup.config.operators);
  const std::lock_guard lock(mutex_);
  operators_ = programs::declarations_of(setup.config.operators);
  allow_ = make_allow_list(setup);
}

Result<> ClusterRules::check_nodes(const plan::Plan& plan) const {
  std::vector<std::string> names;
  for (const mesh::Member& member : context_.network.members()) names.push_back(member.name);
  for (const plan::Source& source : plan.sources) {
    if (source.node.empty() || std::ranges::count(names, source.node) > 0) continue;
    const std::string hint = suggest(source.node, names);
    return fail_at(source.span, fmt::format("the cluster has no node '{}'", source.node),
                   hint.empty() ? "weir cluster status lists them" : hint);
  }
  return {};
}

void ClusterRules::in_background(std::function<void()> errand) {
  const std::lock_guard gate(gate_->mutex);
  if (!gate_->open) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(errands_, [](const std::future<void>& each) {
    return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  errands_.push_back(std::async(std::launch::async, std::move(errand)));
}

std::vector<std::string> ClusterRules::ask_others(std::string_view service, const std::string& request,
                                                  Micros timeout) {
  std::vector<std::future<Result<std::string>>> asked;
  for (const mesh::Member& member : context_.network.members()) {
    if (member.name == node() || member.state != mesh::Member::State::kUp ||
        !context_.network.health().in_touch)
      continue;
    asked.push_back(std::async(std::launch::async, [=, this] {
      return context_.network.ask(member.name, service, request, timeout);
    }));
  }
  std::vector<std::string> answers;
  for (std::future<Result<std::string>>& each : asked) {
    if (Result<std::string> answer = each.get()) answers.push_back(std::move(*answer));
  }
  return answers;
}

std::function<void()> ClusterRules::confirming(std::function<void()> then) {
  std::vector<Stamp> stamps;
  for (const auto& [key, stamp] : publisher_.take_stamps()) stamps.push_back({key, stamp});
  const std::string request = cluster::pack(cluster::encode(stamps));
  const auto errand = [this, request, then = std::move(then)] {
    if (const Result<> synced = context_.network.sync(); !synced)
      log::warning("other nodes will hear of the change later: {}", synced.error().message);
    std::future<std::string> here = std::async(std::launch::async, [&] { return confirm_here(request); });
    ask_others(kConfirm, request, kConfirmTimeout);
    here.wait();
    then();
  };
  return [this, gate = gate_, errand] {
    const std::lock_guard lock(gate->mutex);
    if (gate->open) in_background(errand);
  };
}

std::string ClusterRules::confirm_here(std::string_view request) {
  const std::vector<Stamp> stamps = open_packed<std::vector<Stamp>>(request).value_or(std::vector<Stamp>{});
  // By this node's clock too, which stamps its messages.
  wait_for(kSpreading, [&] {
    const cluster::Definitions known = definitions();
    return std::ranges::all_of(stamps, [&](const Stamp& each) {
      return known.contains(each.key) && known.at(each.key)->stamp >= each.stamp && wall_now() > each.stamp;
    });
  });
  supervisor_->reconcile();
  // The rule is fed from here on. This wait only spares its first rows the time that new logs take.
  std::set<std::string> keys;
  for (const Stamp& each : stamps) keys.insert(each.key);
  wait_for(kStarting, [&] { return supervisor_->is_ready_for(keys) || !context_.network.health().in_touch; });
  const auto adopted = std::make_shared<std::promise<void>>();
  host_.adopt([adopted] { adopted->set_value(); });
  adopted->get_future().wait_for(std::chrono::microseconds(kSecond));
  return "done";
}

void ClusterRules::forward(std::string node, std::string sql, std::string answered, Reply reply) {
  confirming([this, node = std::move(node), sql = std::move(sql), answered = std::move(answered),
              reply = std::move(reply)] {
    const Result<Answer> answer =
        context_.network.ask(node, kSql, sql, kSqlTimeout).and_then(open_packed<Answer>);
    if (answer) return reply->send({answer->status, kJsonLines, answered + answer->body, {}});
    const Error error{
        fmt::format("node {}, which has the file, did not answer: {}", node, answer.error().message), {}, {}};
    reply->send({503, kJsonLines, answered + error_line(error), {}});
  })();
}

std::string ClusterRules::run_forwarded(std::string_view sql) const {
  const auto reply = std::make_shared<KeptReply>();
  host_.run_sql(std::string(sql), reply);
  const std::optional<net::HttpResponse> response = reply->wait(kSqlTimeout - kSecond);
  std::string packed =
      response ? cluster::pack(cluster::encode(Answer{response->status, response->body})) : "";
  if (response && packed.size() <= mesh::Log::kMaxRecordBytes) return packed;
  const Error error{
      "this is too much to pass between nodes", {}, fmt::format("send the statement to node {}", node())};
  return cluster::pack(cluster::encode(Answer{409, error_line(error)}));
}

// One round of questions serves all who asked before it began.
Micros ClusterRules::gather() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> waiting = std::exchange(awaiting_status_, {});
  lock.unlock();
  if (waiting.empty()) return kNever;
  std::vector<cluster::WorkStatus> work = supervisor_->status();
  const std::shared_ptr<const cluster::Flowgraph> graph = supervisor_->graph();
  for (const std::string& answer :
       graph->instances.empty() ? std::vector<std::string>{} : ask_others(kStatus, "", kStatusTimeout)) {
    if (auto theirs = open_packed<std::vector<cluster::WorkStatus>>(answer))
      std::ranges::move(*theirs, std::back_inserter(work));
  }
  auto overview = std::make_shared<const cluster::Overview>(graph, std::move(work));
  lock.lock();
  overview_ = std::move(overview);
  lock.unlock();
  for (const std::function<void()>& then : waiting) then();
  return kNever;
}

void ClusterRules::refresh(std::function<void()> then) {
  const std::lock_guard lock(mutex_);
  awaiting_status_.push_back(std::move(then));
  gatherer_.wake();
}

std::shared_ptr<const cluster::Overview> ClusterRules::overview() const {
  const std::lock_guard lock(mutex_);
  return overview_;
}

void ClusterRules::write_metrics(MetricsWriter& out) const {
  const std::vector<cluster::WorkStatus> work = supervisor_->status();
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help,
                          const std::function<std::uint64_t(const cluster::WorkStatus&)>& value) {
    out.family(name, type, help);
    for (const cluster::WorkStatus& each : work)
      out.sample(static_cast<double>(value(each)), {{"id", each.name}});
  };
  out.gauge("weir_cluster_rule_backlog_messages", "Messages for rules that wait on this node for NATS.",
            static_cast<double>(supervisor_->backlog()));
  family("weir_cluster_operator_rows_out_total", "counter", "Rows that an instance on this node has given.",
         &cluster::WorkStatus::rows_out);
  family("weir_cluster_operator_stored_bytes", "gauge", "What an instance's log holds.",
         &cluster::WorkStatus::stored_bytes);
  family("weir_cluster_operator_troubled", "gauge", "Whether an instance cannot work now.",
         [](const cluster::WorkStatus& each) { return each.trouble.empty() ? 0 : 1; });
  family("weir_cluster_operator_backlog_records", "gauge", "Records that an instance has yet to read.",
         [](const cluster::WorkStatus& each) {
           std::uint64_t sum = 0;
           for (const cluster::InputStatus& input : each.inputs) sum += input.backlog;
           return sum;
         });
}

}  // namespace weir::server
