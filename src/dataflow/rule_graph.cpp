#include "dataflow/rule_graph.h"

#include "mqtt/topic.h"

namespace weir::dataflow {
namespace {

std::string fixed_start(std::string_view filter) {
  const std::size_t wildcard = filter.find_first_of("+#");
  return wildcard == std::string_view::npos ? std::string(filter) + '/'
                                            : std::string(filter.substr(0, wildcard));
}

}  // namespace

bool filters_overlap(std::string_view a, std::string_view b) {
  if (a.starts_with('$') != b.starts_with('$')) return false;
  mqtt::Levels x(a), y(b);
  while (!x.at_end() && !y.at_end()) {
    const std::string_view p = x.next(), q = y.next();
    if (p == "#" || q == "#") return true;
    if (p != q && p != "+" && q != "+") return false;
  }
  return x.at_end() == y.at_end() || (x.at_end() ? y : x).next() == "#";
}

std::string filter_covering(const plan::Sink& sink) {
  std::string filter;
  for (mqtt::Levels levels(sink.target); !levels.at_end();) {
    const std::string_view level = levels.next();
    filter.append(level.find('{') == std::string_view::npos ? level : "+").append(levels.at_end() ? "" : "/");
  }
  return filter;
}

std::string rejected_topic(std::string_view rule) {
  std::string topic = "$weir/rejected/";
  plan::append_escaped(topic, plan::Sink::Kind::Topic, rule);
  return topic;
}

std::vector<RuleGraph::Topics> RuleGraph::read_by(const Flow& flow) {
  std::vector<Topics> topics;
  for (const plan::Source& source : flow.plan().sources) {
    if (source.kind == plan::Source::Kind::Topic) topics.push_back({&flow, source.target, !source.condition});
  }
  return topics;
}

std::vector<RuleGraph::Topics> RuleGraph::written_by(const Flow& flow) {
  std::vector<Topics> topics;
  if (flow.kind() != Flow::Kind::Query) topics.push_back({&flow, rejected_topic(flow.name()), false});
  for (const plan::Sink& sink : flow.plan().sinks) {
    if (sink.kind == plan::Sink::Kind::Topic) topics.push_back({&flow, filter_covering(sink), true});
  }
  return topics;
}

void RuleGraph::add(const Flow& flow) {
  for (Topics& topics : read_by(flow)) read_.emplace(fixed_start(topics.filter), std::move(topics));
  for (Topics& topics : written_by(flow)) written_.emplace(fixed_start(topics.filter), std::move(topics));
}

void RuleGraph::remove(const Flow& flow) {
  const auto erase = [&](Index& index, const std::vector<Topics>& all) {
    for (const Topics& topics : all) {
      const auto [first, last] = index.equal_range(fixed_start(topics.filter));
      const auto is_own = [&](const auto& entry) { return entry.second.flow == &flow; };
      // A flow that was added only to look for loops is the newest.
      index.erase(is_own(*std::prev(last)) ? std::prev(last) : std::find_if(first, last, is_own));
    }
  };
  erase(read_, read_by(flow));
  erase(written_, written_by(flow));
}

std::vector<const RuleGraph::Topics*> RuleGraph::overlapping(const Index& index, std::string_view filter) {
  std::vector<const Topics*> found;
  const auto consider = [&](const Topics& topics) {
    if (filters_overlap(topics.filter, filter)) found.push_back(&topics);
  };
  const std::string start = fixed_start(filter);
  for (std::size_t length = 0; length < start.size(); length = start.find('/', length) + 1) {
    for (auto [entry, last] = index.equal_range(std::string_view(start).substr(0, length)); entry != last;
         ++entry)
      consider(entry->second);
  }
  for (auto entry = index.lower_bound(start); entry != index.end() && entry->first.starts_with(start);
       ++entry)
    consider(entry->second);
  return found;
}

std::set<const Flow*> RuleGraph::readers_of(const Flow& flow) const {
  std::set<const Flow*> flows;
  for (const Topics& written : written_by(flow)) {
    for (const Topics* read : overlapping(read_, written.filter)) flows.insert(read->flow);
  }
  return flows;
}

std::set<const Flow*> RuleGraph::writers_to(const Flow& flow) const {
  std::set<const Flow*> flows;
  for (const Topics& read : read_by(flow)) {
    for (const Topics* written : overlapping(written_, read.filter)) flows.insert(written->flow);
  }
  return flows;
}

std::vector<const Flow*> RuleGraph::certain_loop(const Flow& flow) const {
  std::map<const Flow*, const Flow*> reached_from;
  for (std::vector<const Flow*> frontier = {&flow}; !frontier.empty() && !reached_from.contains(&flow);) {
    const Flow* writer = frontier.back();
    frontier.pop_back();
    for (const Topics& written : written_by(*writer)) {
      for (const Topics* read : overlapping(read_, written.filter)) {
        // Taken as a topic, a `+` for a {column} is matched only by a wildcard, which any value would match
        // too.
        const bool certain =
            written.unconditional && read->unconditional && mqtt::matches(read->filter, written.filter);
        if (certain && reached_from.emplace(read->flow, writer).second) frontier.push_back(read->flow);
      }
    }
  }
  std::vector<const Flow*> loop;
  if (!reached_from.contains(&flow)) return loop;
  for (const Flow* at = &flow; loop.empty() || at != &flow; at = reached_from[at])
    loop.insert(loop.begin(), at);
  return loop;
}

}  // namespace weir::dataflow
