#include "cluster/deploy.h"

#include "dataflow/checkpoint.h"

namespace weir::cluster {
namespace {

void add_with_uses(const dataflow::Program& program, const std::string& key,
                   std::map<std::string, const dataflow::Object*>& all) {
  const auto object = program.objects().find(key);  // A user's operator is none.
  if (object == program.objects().end() || !all.emplace(key, &object->second).second) return;
  for (const std::string& used : object->second.uses) add_with_uses(program, used, all);
}

// Returns the text of the tables, which the rule's own plan only names.
std::string describe_program(const dataflow::Program& program, Deployment& deployment) {
  std::map<std::string, const dataflow::Object*> objects;
  add_with_uses(program, deployment.rule, objects);
  std::set<Reading> reads;
  std::string tables;
  ByteWriter out(deployment.program);
  out.varint(objects.size());
  for (const auto& [key, object] : objects) {
    out.text(object->sql);
    out.text("");
    if (!object->flow) continue;
    for (const plan::Source& source : object->flow->plan().sources) {
      if (source.kind == plan::Source::Kind::Topic) reads.insert({source.target, source.node});
    }
    if (object->kind != sql::ObjectKind::Table) continue;
    deployment.tables.push_back(key);
    tables += object->sql + object->flow->plan().state_signature();
  }
  out.varint(0);
  deployment.reads.assign(reads.begin(), reads.end());
  return tables;
}

void describe_sinks(const plan::Plan& plan, Deployment& deployment) {
  for (const plan::Sink& sink : plan.sinks) {
    const bool is_topic = sink.kind == plan::Sink::Kind::Topic;
    if (is_topic) deployment.writes.push_back(dataflow::filter_covering(sink));
    deployment.retains |= is_topic && sink.retain;
    deployment.leaves_mqtt |= !is_topic;
  }
}

std::size_t common_stages(const Deployment& a, const Deployment& b) {
  const auto ends = std::ranges::mismatch(a.stages, b.stages, {}, &StageRef::signature, &StageRef::signature);
  return static_cast<std::size_t>(ends.in1 - a.stages.begin());
}

Surroundings surroundings_of(const Deployment& deployment, const Setting& setting) {
  Surroundings around{.stage = deployment.name, .host = setting.self, .outputs = {{setting.self}}};
  for (const mesh::Member& member : setting.members) {
    const auto reads_there = [&](const Reading& reading) {
      return reading.node.empty() || reading.node == member.name;
    };
    if (std::ranges::any_of(deployment.reads, reads_there)) around.inputs.push_back({member.name});
  }
  return around;
}

// The deployment whose first stages this one will use, and how many.
std::pair<const Deployment*, std::size_t> find_shared(const Deployment& deployment,
                                                      std::span<const Stage> stages, const Setting& setting) {
  const auto is_shareable = [](const Stage& stage) {
    return runs_at_each_source(stage.kind) || stage.is_window;
  };
  const auto shareable =
      static_cast<std::size_t>(std::ranges::find_if_not(stages, is_shareable) - stages.begin());
  std::pair<const Deployment*, std::size_t> own{nullptr, 0};
  std::vector<const Deployment*> others;
  std::size_t most = 1;
  for (const auto& [key, definition] : setting.declared.definitions) {
    if (!definition->is_deployed) continue;
    const Deployment& other = definition->deployments.back();
    const std::size_t common = common_stages(deployment, other);
    if (key == deployment.rule) own = {&other, common};
    if (key == deployment.rule || definition->paused || std::min(common, shareable) < most) continue;
    if (std::min(common, shareable) > most) others.clear();
    most = std::min(common, shareable);
    others.push_back(&other);
  }
  if (others.empty() || own.second >= most) return own;
  if (most == 1) return {others.front(), 1};
  std::vector<std::string> hosts;
  hosts.reserve(others.size());
  for (const Deployment* other : others)
    hosts.push_back(layout_now(other->stages[most - 1], setting.declared).hosts.front().node);
  const std::optional<std::size_t> chosen =
      setting.advisor.reuse(surroundings_of(deployment, setting), hosts);
  if (chosen) return {others.at(*chosen), most};
  return own.second > 0 ? own : std::pair(others.front(), std::size_t{1});
}

Layout first_layout(const Deployment& deployment, const Setting& setting) {
  const Advice advice = setting.advisor.place(surroundings_of(deployment, setting));
  auto host = std::ranges::find(setting.members, advice.host, &mesh::Member::name);
  // At a leaf it would stop for everyone when that is cut off, so only measured rates take it there.
  if (host != setting.members.end() && host->site.empty()) return {0, {{host->name, {}}}, {}, advice.reason};
  host = std::ranges::find_if(setting.members, [](const mesh::Member& member) {
    return member.site.empty() && member.state == mesh::Member::State::kUp;
  });
  return {0,
          {{host == setting.members.end() ? setting.self : host->name, {}}},
          {},
          "in the core, until its rates are known"};
}

}  // namespace

Result<Deployment> deploy(const dataflow::Program& program, const dataflow::Object& rule,
                          const Setting& setting) {
  Deployment deployment{
      .rule = dataflow::object_key(rule.kind, rule.name), .name = rule.name, .home = setting.self};
  const std::string tables = describe_program(program, deployment);
  describe_sinks(rule.flow->plan(), deployment);
  const auto last = setting.declared.definitions.find(deployment.rule);
  const std::string salt = fmt::format("{} {}", deployment.rule,
                                       last == setting.declared.definitions.end() ? 0 : last->second->stamp);
  deployment.id = short_hash(salt + deployment.program);

  deployment.from_file = !rule.file.empty();
  dataflow::Discard nowhere;
  const auto loaded = WEIR_TRY(LoadedRule::load(deployment, nowhere, {program.user_operators(), {}}));
  const std::vector<Stage>& stages = loaded->stages;
  for (const Stage& stage : stages) {
    const std::string signature = short_hash(stage.signature + tables);
    deployment.stages.push_back({stage.name + '-' + short_hash(salt + signature),
                                 stage.kind,
                                 signature,
                                 {},
                                 static_cast<std::uint32_t>(stage.nodes.size())});
  }
  const auto [other, shared] = find_shared(deployment, stages, setting);
  for (std::size_t i = 0; i < stages.size(); ++i) {
    StageRef& stage = deployment.stages[i];
    if (i < shared) {
      stage = other->stages[i];
      stage.layout = layout_now(other->stages[i], setting.declared);
    } else if (!runs_at_each_source(stage.kind)) {
      stage.layout = first_layout(deployment, setting);
    }
  }
  return deployment;
}

bool keeps_state(const Deployment& last, const Deployment& next) {
  return std::ranges::equal(last.stages, next.stages, {}, &StageRef::id, &StageRef::id);
}

Result<std::unique_ptr<LoadedRule>> LoadedRule::load(const Deployment& deployment, dataflow::Outputs& outputs,
                                                     const Hosting& hosting) {
  const dataflow::ProgramOptions options{.planning = {.replicates = false, .hosting = hosting.programs}};
  auto rule = std::make_unique<LoadedRule>(outputs, options);
  ByteReader in(deployment.program);
  WEIR_TRY(dataflow::apply_stored_edit(rule->program, in, hosting.declared));
  const auto object = rule->program.objects().find(deployment.rule);
  if (object == rule->program.objects().end() || !object->second.flow)
    return fail("a cluster object is damaged");
  rule->flow = object->second.flow.get();
  rule->stages = split_into_stages(rule->plan());
  if (!deployment.stages.empty() &&
      !std::ranges::equal(rule->stages, deployment.stages, {}, &Stage::kind, &StageRef::kind))
    return fail("this node plans rule {} differently from node {}", deployment.name, deployment.home);
  return rule;
}

}  // namespace weir::cluster
