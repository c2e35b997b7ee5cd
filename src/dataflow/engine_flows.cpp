// The half of Engine that changes which flows there are.
#include "base/stored_ranges.h"
#include "dataflow/engine.h"
#include "plan/udp.h"

namespace weir::dataflow {

// Only what is kept for good may share a clock that is: a bare SELECT or a rule with no state must not move
// it.
std::string Engine::feed_key(const Flow& flow, const plan::Source& source) {
  if (source.udp && flow.kind() == Flow::Kind::Rule)
    return (flow.stateful() ? "state " : "plain ") + source.target + ' ' + source.identity;
  if (flow.kind() == Flow::Kind::Rule) return (flow.stateful() ? "state " : "plain ") + source.identity;
  return (flow.kind() == Flow::Kind::Table ? "table " : "query ") + flow.name() + ' ' +
         (source.udp ? source.target + ' ' : "") + source.identity;
}

// What is pinned to this node is asked of no other.
void Engine::count_subscription(const LiveFeed& feed, int change) {
  const std::string filter = (!node_.empty() && feed.node() == node_ ? "$local/" : "") + feed.filter();
  const int feeds = subscriptions_[filter] += change;
  if (feeds == 0) subscriptions_.erase(filter);
  if (feeds == 0 || feeds == change) filter_changes_[filter] += change;
}

void Engine::attach(Reader& reader) {
  const std::string key = feed_key(reader.flow(), reader.source());
  const auto [entry, is_new] = feeds_.try_emplace(key, key, reader.source());
  LiveFeed& feed = entry->second;
  if (is_new) {
    std::vector<LiveFeed*>& feeds = routes_[feed.filter()];
    count_subscription(feed, 1);
    feeds.insert(std::upper_bound(feeds.begin(), feeds.end(), &feed,
                                  [](const LiveFeed* a, const LiveFeed* b) { return a->key() < b->key(); }),
                 &feed);
  }
  feed.add(reader);
  reader.live = &feed;
}

void Engine::detach(Reader& reader) {
  LiveFeed& feed = *std::exchange(reader.live, nullptr);
  feed.remove(reader);
  schedule(feed);
  if (!feed.readers().empty()) return;
  std::vector<LiveFeed*>& feeds = routes_[feed.filter()];
  std::erase(feeds, &feed);
  if (feeds.empty()) routes_.erase(feed.filter());
  count_subscription(feed, -1);
  feeds_.erase(feeds_.find(feed.key()));
}

void Engine::set_chained(const Flow& flow, bool chained) {
  if (chained ? !chained_flows_.insert(&flow).second : chained_flows_.erase(&flow) == 0) return;
  for (const Reader& reader : flow.readers()) {
    if (reader.live) reader.live->chained_readers += chained ? 1 : -1;
  }
  set_up_replicas(flow);
}

void Engine::update_chaining(const Flow& flow) {
  const std::set<const Flow*> readers = graph_.readers_of(flow);
  readers.empty() ? void(read_flows_.erase(&flow)) : void(read_flows_.insert(&flow));
  set_chained(flow, std::any_of(readers.begin(), readers.end(),
                                [this](const Flow* reader) { return is_exact_for(*reader); }));
}

void Engine::add(Flow& flow) {
  flows_.push_back(&flow);
  if (!flow.plan().user_operators.empty()) program_flows_.push_back(&flow);
  if (std::ranges::any_of(flow.plan().sources, [](const plan::Source& each) { return each.udp != nullptr; }))
    udp_flows_.push_back(&flow);
  for (Reader& reader : flow.readers()) {
    if (reader.source().kind == plan::Source::Kind::Topic && !flow.elsewhere) attach(reader);
  }
  for (const auto& table : flow.plan().watched_tables) watchers_.emplace(table.get(), &flow);
  graph_.add(flow);
  set_up_replicas(flow);
  update_chaining(flow);
  for (const Flow* writer : graph_.writers_to(flow)) {
    read_flows_.insert(writer);
    if (is_exact_for(flow)) set_chained(*writer, true);
  }
  schedule(flow);
}

void Engine::remove(Flow& flow) {
  set_chained(flow, false);
  read_flows_.erase(&flow);
  graph_.remove(flow);
  busy_flows_.erase(&flow);
  if (!flow.plan().user_operators.empty()) std::erase(program_flows_, &flow);
  std::erase(udp_flows_, &flow);
  for (const Flow* writer : graph_.writers_to(flow)) update_chaining(*writer);
  if (!flow.plan().watched_tables.empty())
    std::erase_if(watchers_, [&](const auto& entry) { return entry.second == &flow; });
  for (Reader& reader : flow.readers()) {
    if (reader.live) detach(reader);
  }
  flows_.erase(std::find(flows_.rbegin(), flows_.rend(), &flow).base() - 1);
}

void Engine::set_paused(Flow& flow, bool paused) {
  if (std::exchange(flow.paused, paused) && !paused) resume_flow(flow);
  schedule(flow);
}

void Engine::set_max_wait(Micros max_wait) {
  max_wait_ = max_wait;
  for (auto& [name, link] : links_) {
    link.max_wait = max_wait;
    for (LiveFeed* feed : link.feeds) schedule(*feed);
  }
}

void Engine::take_filter_changes(std::vector<std::string>& added, std::vector<std::string>& removed) {
  for (const auto& [filter, change] : std::exchange(filter_changes_, {})) {
    if (change != 0 && !filter.starts_with(plan::kUdpTopics))
      (change > 0 ? added : removed).push_back(filter);
  }
}

void Engine::save(ByteWriter& out) const {
  out.fixed(now_);
  out.fixed(max_wait_);
  out.varint(feeds_.size());
  for (const auto& [key, feed] : feeds_) {
    std::string state;
    ByteWriter writer(state);
    feed.save(writer);
    out.text(key);
    out.text(state);
  }
  out.varint(links_.size());
  for (const auto& [name, link] : links_) {
    out.text(name);
    out.fixed(link.frontier);
    out.fixed(link.heard);
    out.varint(link.feeds.size());
    for (const LiveFeed* feed : link.feeds) out.text(feed->key());
  }
}

void Engine::load(ByteReader& in) {
  now_ = read_moment(in, kLongAgo);
  max_wait_ = read_moment(in);
  for (std::size_t left = in.count(); left > 0; --left) {
    const auto feed = feeds_.find(in.text());
    ByteReader state(in.text());
    if (feed != feeds_.end()) feed->second.load(state);
    if (!state.ok()) in.fail();
  }
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::string name(in.text());
    Link& link = links_[name] = {name, read_moment(in, kLongAgo), read_moment(in, kLongAgo), max_wait_, {}};
    for (std::size_t feeds = in.count(); feeds > 0; --feeds) {
      if (const auto feed = feeds_.find(in.text()); feed != feeds_.end()) feed->second.follow(link);
    }
  }
  if (!in.ok()) return;
  for (Flow* flow : flows_) schedule(*flow);
}

}  // namespace weir::dataflow
