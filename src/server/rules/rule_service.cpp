#include "server/rules/rule_service.h"

#include <pthread.h>

#include <condition_variable>
#include <future>

#include "base/file.h"
#include "data/json_object.h"
#include "mqtt/topic.h"
#include "server/cluster/rules/cluster_rules.h"
#include "server/console/rule_views.h"
#include "server/rules/metrics_cache.h"
#include "server/rules/offload.h"
#include "server/rules/rule_report.h"
#include "sql/parser.h"

namespace weir::server {
namespace {

using Reply = std::shared_ptr<net::HttpReply>;
constexpr std::string_view kRulesPath = "/api/v1/rules";

bool asks_for_status(const std::string& text) {
  const auto statements = sql::parse_statements(text);
  return statements && std::ranges::any_of(*statements, [](const sql::Statement& each) {
           return each.kind == sql::Statement::Kind::Show || each.kind == sql::Statement::Kind::Explain;
         });
}

class RuleService final : public Service {
 public:
  ~RuleService() override {
    if (cluster_) cluster_->stop_serving();
    post([this] { stopping_ = true; });
    if (thread_.joinable()) thread_.join();
    cluster_.reset();
    host_.reset();
  }

  Result<void> open(Server& server, std::span<const dataflow::Script> files, ClusterService& cluster,
                    std::shared_ptr<cluster::Advisor> advisor) {
    host_ = WEIR_TRY(RuleHost::open(server.broker(), server.setup(), wall_now(), [this] { post({}); }));
    if (cluster.network()) WEIR_TRY(join(server, cluster, std::move(advisor)));
    WEIR_TRY(host_->configure(server.setup(), files, wall_now()));
    gather_metrics();
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "weir-rules");
    return {};
  }

  bool handle(const net::HttpRequest& request, const Reply& reply) override {
    if (is_offload_request(request)) {
      post([this, request, reply] { reply->send(answer_offload_request(host_->udp(), request)); });
      return true;
    }
    const std::string& path = request.path;
    if (handle_for_console(request, reply)) return true;
    const bool is_sql = path == "/api/v1/sql";
    if (!is_sql && path != "/api/v1/record" && path != kRulesPath && !path.starts_with("/api/v1/rules/"))
      return false;
    if (const std::string method = is_sql ? "POST" : "GET"; request.method != method) {
      reply->send(
          {405, "application/json", error_line({"this path takes " + method, {}, {}}), {{"Allow", method}}});
    } else if (is_sql) {
      const auto run = [this, sql = request.body, reply] { host_->run_sql(sql, reply, wall_now()); };
      cluster_&& asks_for_status(request.body) ? post_with_status(run) : post(run);
    } else if (path == kRulesPath) {
      post_with_status(
          [this, reply] { reply->send(json_response(json_array(list_rules(*host_, wall_now())))); });
    } else if (path.starts_with(kRulesPath)) {
      post_with_status([this, name = path.substr(kRulesPath.size() + 1), reply] { send_rule(name, *reply); });
    } else {
      record(request, reply);
    }
    return true;
  }

  void write_metrics(MetricsWriter& out) override {
    metrics_.write(out, [this] { post([this] { gather_metrics(); }); });
    if (cluster_) cluster_->write_metrics(out);
  }

  Result<> begin_reload(const Setup& setup) override {
    const std::vector<dataflow::Script> files = WEIR_TRY(load_rule_files(setup.options.rule_files));
    Result<> outcome;
    call([&] { outcome = host_->configure(setup, files, wall_now()); });
    return outcome;
  }

 private:
  Result<void> join(Server& server, ClusterService& cluster, std::shared_ptr<cluster::Advisor> advisor) {
    const auto adopt = [this](const std::function<void()>& done) {
      post([this, done] {
        host_->adopt(wall_now());
        done();
      });
    };
    const auto run_sql = [this](const std::string& sql, const Reply& reply) {
      post([this, sql, reply] { host_->run_sql(sql, reply, wall_now()); });
    };
    cluster_ =
        WEIR_TRY(ClusterRules::open(server, cluster, std::move(advisor), host_->outbox(), {adopt, run_sql}));
    return host_->join(*cluster_, wall_now());
  }

  // In a cluster, once the other nodes have said how their work goes.
  void post_with_status(const std::function<void()>& task) {
    cluster_ ? cluster_->refresh([this, task] { post(task); }) : post(task);
  }

  bool handle_for_console(const net::HttpRequest& request, const Reply& reply) {
    if (request.method == "GET" && request.path == "/api/v1/alarms") {
      post_with_status([this, reply] {
        reply->send(list_alarms(host_->program(), cluster_ ? cluster_->overview().get() : nullptr));
      });
    } else if (request.method == "POST" && request.path == "/api/v1/check") {
      post([this, sql = request.body, reply] { reply->send(check_sql(host_->program(), sql)); });
    } else {
      return false;
    }
    return true;
  }

  void gather_metrics() {
    MetricsWriter out;
    write_rule_metrics(out, *host_);
    metrics_.store(std::move(out));
  }

  void send_rule(const std::string& name, net::HttpReply& reply) const {
    const Result<std::string> rule = describe_rule(*host_, name, wall_now());
    reply.send(rule ? json_response(*rule) : error_response(404, rule.error()));
  }

  void record(const net::HttpRequest& request, const Reply& reply) {
    std::vector<std::string> filters;
    for (const auto& [name, filter] : request.query) {
      if (name != "topic" || !mqtt::is_valid_filter(filter) || filter.starts_with("$where/"))
        return reply->send(error_response(400, {"each parameter is topic=FILTER, without $where/", {}, {}}));
      filters.push_back(filter);
    }
    if (filters.empty()) filters.emplace_back("#");
    post([this, filters = std::move(filters), reply] { host_->record(filters, reply, wall_now()); });
  }

  // With no task, it only wakes the thread.
  void post(std::function<void()> task) {
    {
      const std::lock_guard lock(mutex_);
      if (task) tasks_.push_back(std::move(task));
      woken_ = true;
    }
    wake_.notify_one();
  }

  void call(const std::function<void()>& task) {
    std::promise<void> done;
    post([&] {
      task();
      done.set_value();
    });
    done.get_future().wait();
  }

  void run() {
    std::vector<std::function<void()>> tasks;
    while (!stopping_) {
      const Timestamp due = host_->turn(wall_now());
      {
        std::unique_lock lock(mutex_);
        const auto woken = [this] { return woken_; };
        // By the wall clock, so that a step in it cannot leave a timer waiting.
        if (due >= kNever) {
          wake_.wait(lock, woken);
        } else if (due > kLongAgo) {
          wake_.wait_until(lock,
                           std::chrono::system_clock::time_point(
                               std::chrono::microseconds(std::clamp<Timestamp>(due, 0, wall_now() + kDay))),
                           woken);
        }
        woken_ = false;
        tasks.swap(tasks_);
      }
      for (const auto& task : tasks) task();
      tasks.clear();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> tasks_;
  bool woken_ = false;
  bool stopping_ = false;
  MetricsCache metrics_;
  std::unique_ptr<RuleHost> host_;
  std::unique_ptr<ClusterRules> cluster_;
  std::thread thread_;
};

}  // namespace

Result<std::vector<dataflow::Script>> load_rule_files(const std::vector<std::string>& paths) {
  std::vector<dataflow::Script> scripts;
  for (const std::string& path : paths)
    scripts.push_back(WEIR_TRY(dataflow::Script::parse(WEIR_TRY(read_file(path, sql::kMaxSqlBytes)), path)));
  return scripts;
}

Result<std::unique_ptr<Service>> open_rule_service(Server& server, std::span<const dataflow::Script> files,
                                                   ClusterService& cluster,
                                                   std::shared_ptr<cluster::Advisor> advisor) {
  auto service = std::make_unique<RuleService>();
  WEIR_TRY(service->open(server, files, cluster, std::move(advisor)));
  return service;
}

}  // namespace weir::server
