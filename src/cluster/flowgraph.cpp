#include "cluster/flowgraph.h"

#include "dataflow/rule_graph.h"
#include "operators/core/key.h"

namespace weir::cluster {
namespace {

using State = mesh::Member::State;
using DeploymentPtr = std::shared_ptr<const Deployment>;
constexpr Micros kTimeToFinishDropped = 5 * kSecond;

bool feeds(const Deployment& writer, const Deployment& reader) {
  return std::ranges::any_of(reader.reads, [&](const Reading& reading) {
    return reading.node.empty() && std::ranges::any_of(writer.writes, [&](const std::string& filter) {
             return dataflow::filters_overlap(filter, reading.filter);
           });
  });
}

class Builder {
 public:
  Builder(const Declared& declared, Flowgraph& graph) : declared_(declared), graph_(graph) {}

  void build(Timestamp now) {
    find_deployments(now);
    for (const DeploymentPtr& reader : deployments_) {
      for (const DeploymentPtr& writer : deployments_) {
        if (feeds(*writer, *reader)) writers_[reader.get()].push_back(writer);
      }
    }
    for (const DeploymentPtr& deployment : deployments_) add_stages(deployment);
    for (const DeploymentPtr& reader : deployments_) {
      for (const DeploymentPtr& writer : writers_[reader.get()]) add_echo(writer);
    }
    add_readers();
  }

 private:
  void find_deployments(Timestamp now) {
    for (const auto& [key, definition] : declared_.definitions) {
      for (const Deployment& deployment : definition->deployments) {
        const bool is_present = definition->is_deployed && &deployment == &definition->deployments.back();
        const Timestamp end =
            deployment.active.until + (definition->dropped ? kTimeToFinishDropped : kTimeToFinish);
        if ((!is_present && end <= now) || !is_whole(deployment)) continue;
        if (!is_present) graph_.changes_at = std::min(graph_.changes_at, end);
        deployments_.emplace_back(definition, &deployment);
        if (is_present) graph_.present[key] = deployments_.back();
        if (end > now) graph_.reads.insert(deployment.reads.begin(), deployment.reads.end());
      }
    }
    std::ranges::stable_sort(deployments_, {}, [](const DeploymentPtr& each) { return each->active.from; });
  }

  static bool is_whole(const Deployment& deployment) {
    const auto has_no_host = [](const StageRef& stage) { return stage.layout.hosts.empty(); };
    return !deployment.stages.empty() &&
           std::none_of(deployment.stages.begin() + 1, deployment.stages.end(), has_no_host);
  }

  const mesh::Member* member(std::string_view name) const {
    const auto found = std::ranges::find(graph_.members, name, &mesh::Member::name);
    return found == graph_.members.end() ? nullptr : &*found;
  }

  // While its own host is away, the core node with the highest hash for this log.
  std::string runner(const Host& host, const std::string& log) const {
    const mesh::Member* own = member(host.node);
    if (own && own->state == State::kUp) return host.node;
    if (!host.site.empty() && (!own || own->state == State::kUnreachable)) return {};
    std::pair<std::uint64_t, std::string> best;
    for (const mesh::Member& other : graph_.members) {
      if (other.state == State::kUp && other.site.empty())
        best = std::max(best, {operators::stable_hash(other.name + log), other.name});
    }
    return best.second;
  }

  InstanceSpec& add_instance(const DeploymentPtr& deployment, const mesh::LogAddress& log, const Host& host) {
    InstanceSpec& spec = graph_.instances[log.name];
    spec.log = log;
    spec.host = runner(host, log.name);
    spec.stage = stage_of_log(log.name);
    spec.deployment = deployment;
    spec.periods.push_back(deployment->active);
    const auto present = graph_.present.find(deployment->rule);
    if (present != graph_.present.end() && present->second == deployment &&
        std::ranges::count(spec.rules, deployment->name) == 0)
      spec.rules.push_back(deployment->name);
    graph_.stages.insert(spec.stage);
    return spec;
  }

  static Host echo_host(const Deployment& writer) {
    const Host last =
        writer.stages.size() > 1 ? writer.stages.back().layout.hosts.front() : Host{writer.home, {}};
    return {last.node, {}};
  }
  static mesh::LogAddress echo_log(const Deployment& writer) { return {"echo-" + writer.id + ".all", {}}; }

  InputRef add_head(const DeploymentPtr& deployment, const std::string& instance, const Host& host,
                    InputRef source) {
    const StageRef& stage = deployment->stages.front();
    InstanceSpec& spec = add_instance(deployment, {stage.id + '.' + instance, host.site}, host);
    spec.kind = stage.kind;
    spec.layout.reason = "beside its source";
    InputRef output{spec.log, spec.host, source.origin};
    // In the core, another node takes the head over, and that decides whether to wait.
    if (!host.site.empty() && source.state == State::kUnreachable) {
      output.state = source.state;
      output.silent_since = source.silent_since;
    }
    spec.upstream.sources = {std::move(source)};
    return output;
  }

  Upstream add_heads(const DeploymentPtr& deployment) {
    Upstream heads;
    for (const mesh::Member& node : graph_.members) {
      const auto reads_there = [&](const Reading& reading) {
        return reading.node.empty() || reading.node == node.name;
      };
      if (std::ranges::none_of(deployment->reads, reads_there)) continue;
      heads.sources.push_back(
          add_head(deployment, node.name, {node.name, node.site},
                   {ingest_log(node), node.name, node.name, node.state, node.silent_since}));
    }
    for (const DeploymentPtr& writer : writers_[deployment.get()]) {
      const mesh::LogAddress log = echo_log(*writer);
      const Host host = echo_host(*writer);
      heads.sources.push_back(
          add_head(deployment, "from-" + writer->id, host, {log, runner(host, log.name), {}}));
    }
    return heads;
  }

  void add_generation(const DeploymentPtr& deployment, std::size_t index, const Upstream& upstream,
                      const Layout& layout, const std::optional<Layout>& successor) {
    const StageRef& stage = deployment->stages[index];
    for (std::size_t i = 0; i < layout.hosts.size(); ++i) {
      InstanceSpec& spec = add_instance(
          deployment, instance_log(stage.id, layout.generation, i, layout.hosts[i]), layout.hosts[i]);
      spec.kind = stage.kind;
      spec.stage_index = index;
      spec.upstream = upstream;
      spec.layout = layout;
      spec.index = i;
      spec.successor = successor;
      spec.file_tables.clear();
      for (const std::string& key : deployment->tables) {
        const auto table = declared_.definitions.find(key);
        if (table != declared_.definitions.end() && !table->second->table_rows.empty())
          spec.file_tables.push_back(table->second);
      }
    }
  }

  void add_stages(const DeploymentPtr& deployment) {
    Upstream upstream = add_heads(deployment);
    for (std::size_t index = 1; index < deployment->stages.size(); ++index) {
      const StageRef& stage = deployment->stages[index];
      const Layout layout = layout_now(stage, declared_);
      add_generation(deployment, index, upstream, layout, std::nullopt);
      if (layout.generation > 0)
        add_generation(deployment, index, upstream, {layout.generation - 1, layout.previous, {}, {}}, layout);
      upstream = {{}, stage.id, stage.layout};
    }
    if (!upstream.stage.empty()) upstream.layout = layout_now(deployment->stages.back(), declared_);
    graph_.deliveries[deployment->id] = {deployment, std::move(upstream)};
  }

  bool reaches(const Deployment* reader, const Deployment* wanted, std::set<const Deployment*>& seen) {
    return std::ranges::any_of(writers_[reader], [&](const DeploymentPtr& writer) {
      return writer.get() == wanted ||
             (seen.insert(writer.get()).second && reaches(writer.get(), wanted, seen));
    });
  }

  void add_echo(const DeploymentPtr& writer) {
    if (graph_.instances.contains(echo_log(*writer).name)) return;
    InstanceSpec& spec = add_instance(writer, echo_log(*writer), echo_host(*writer));
    spec.kind = StageKind::Echo;
    spec.layout.reason = "beside its rule, for the rules that read that";
    spec.upstream = graph_.deliveries[writer->id].upstream;
    std::set<const Deployment*> seen;
    spec.in_loop = reaches(writer.get(), writer.get(), seen);
  }

  void add_reader(const Upstream& upstream, const std::string& name, const std::string& node) {
    const mesh::Member* host = member(node);
    const Reader reader{name, node, host ? host->silent_since : kNever};
    for (const InputRef& source : upstream.sources) {
      const auto instance = graph_.instances.find(source.log.name);
      (instance == graph_.instances.end() ? graph_.ingest_readers[source.origin] : instance->second.readers)
          .push_back(reader);
    }
    if (upstream.stage.empty()) return;
    for (auto each = graph_.instances.lower_bound(upstream.stage + '.');
         each != graph_.instances.end() && each->second.stage == upstream.stage; ++each)
      each->second.readers.push_back(reader);
  }

  void add_readers() {
    for (const auto& [name, spec] : graph_.instances) {
      if (!spec.successor) add_reader(spec.upstream, name, spec.host.empty() ? spec.log.site : spec.host);
    }
    for (const auto& [id, delivery] : graph_.deliveries) {
      const auto wishes = declared_.wishes.find(id);
      std::set<std::string> nodes =
          wishes == declared_.wishes.end() ? std::set<std::string>{} : wishes->second;
      if (delivery.deployment->leaves_mqtt) nodes.insert(delivery.deployment->home);
      for (const std::string& node : nodes) add_reader(delivery.upstream, delivery_name(id, node), node);
    }
  }

  const Declared& declared_;
  Flowgraph& graph_;
  std::vector<DeploymentPtr> deployments_;  // Oldest first.

  std::map<const Deployment*, std::vector<DeploymentPtr>> writers_;
};

}  // namespace

Flowgraph make_flowgraph(const Declared& declared, std::vector<mesh::Member> members, Timestamp now) {
  Flowgraph graph;
  graph.members = std::move(members);
  Builder(declared, graph).build(now);
  return graph;
}

mesh::LogAddress ingest_log(const mesh::Member& node) { return {"ingest." + node.name, node.site}; }

mesh::LogAddress instance_log(const std::string& stage, std::uint32_t generation, std::size_t index,
                              const Host& host) {
  return {fmt::format("{}.g{}-{}", stage, generation, index), host.site};
}

std::string delivery_name(const std::string& deployment, const std::string& node) {
  return fmt::format("deliver-{}.{}", deployment, node);
}

std::string stage_of_log(std::string_view name) {
  const std::string_view stage = name.substr(0, name.find('.'));
  const std::size_t dash = stage.find_last_not_of("0123456789abcdef");
  const bool ends_in_hash = dash != std::string_view::npos && stage[dash] == '-' &&
                            stage.size() - dash - 1 == short_hash("").size();
  return ends_in_hash ? std::string(stage) : std::string();
}

}  // namespace weir::cluster
