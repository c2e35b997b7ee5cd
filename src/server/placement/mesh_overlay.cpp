#include "server/placement/mesh_overlay.h"

#include <sched.h>

#include <algorithm>
#include <ctime>

namespace weir::server {
namespace {

using placement::Contact;
using placement::NodeId;
using placement::View;
using Kind = Letter::Kind;

constexpr Micros kPatience = 1500 * kMillisecond;
constexpr int kProbeSamples = 2;
constexpr std::size_t kMostWaiting = 64;
// Pings are brisk until the coordinates have settled. Then all neighbours take about kRound.
constexpr Micros kBriskPing = 100 * kMillisecond, kRound = 16 * kSecond, kSlowestPing = 4 * kSecond;
constexpr Micros kKeepUnsettled = kSecond, kKeepSettled = 10 * kSecond;
constexpr double kLoadMemorySeconds = 5;

std::string subject_of(const std::string& node) { return "place." + node; }

float round_trip_in(const View& view, NodeId node) {
  const auto found = std::ranges::find(view.contacts, node, [](const Contact& one) { return one.peer.id; });
  return found == view.contacts.end() ? 0 : found->round_trip;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

MeshOverlay::MeshOverlay(mesh::Network& network, Directory& directory)
    : network_(network),
      directory_(directory),
      surveyor_(Directory::kSelf, std::random_device()()),
      cpu_seconds_(cpu_seconds()) {
  listening_ = network.listen(network.self().site, subject_of(network.self().name),
                              [this](std::string_view bytes) { on_letter(bytes); });
  surveying_.start("weir-survey", [this] { return survey(); });
  probing_.start("weir-links", [this] { return answer_probes(); });
}

void MeshOverlay::stop() {
  listening_.reset();
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  answered_.notify_all();
  surveying_.stop();
  probing_.stop();
}

View MeshOverlay::own_view() const {
  const std::lock_guard lock(mutex_);
  return own_view_;
}

void MeshOverlay::send(NodeId node, Letter letter) {
  {
    const std::lock_guard lock(mutex_);
    letter.sender = own_view_.self;
  }
  const mesh::Member member = directory_.member(node);
  network_.signal(member.site, subject_of(member.name), encode(letter, directory_));
}

std::vector<std::optional<MeshOverlay::Answer>> MeshOverlay::ask(std::span<const NodeId> nodes,
                                                                 Letter question, Micros patience) {
  std::vector<NodeId> asked;
  std::ranges::copy_if(nodes, std::back_inserter(asked), [&](NodeId node) { return directory_.is_up(node); });
  std::unique_lock lock(mutex_);
  const std::uint64_t number = question.number = ++last_number_;
  for (const NodeId node : asked) awaited_[{number, node}];
  lock.unlock();
  const Instant sent = monotonic_now();
  for (const NodeId node : asked) send(node, question);

  lock.lock();
  answered_.wait_for(lock, std::chrono::microseconds(patience), [&] {
    return stopped_ || std::ranges::all_of(asked, [&](NodeId node) { return !!awaited_[{number, node}]; });
  });
  std::vector<std::optional<Answer>> answers;
  for (const NodeId node : nodes) {
    auto entry = awaited_.extract({number, node});
    std::optional<Answer>& answer = answers.emplace_back(entry ? std::move(entry.mapped()) : std::nullopt);
    if (answer)
      answer->round_trip = static_cast<float>(std::max<Micros>(1, answer->arrived - sent)) / kMillisecond;
  }
  return answers;
}

void MeshOverlay::on_letter(std::string_view bytes) {
  const Instant now = monotonic_now();
  std::optional<Letter> letter = decode_letter(bytes, directory_);
  if (!letter) return;
  Letter answer{Kind::kAnswer, letter->number};
  const NodeId sender = letter->sender.id;
  {
    const std::lock_guard lock(mutex_);
    switch (letter->kind) {
      case Kind::kAnswer:
        if (const auto slot = awaited_.find({letter->number, sender}); slot != awaited_.end())
          slot->second = Answer{std::move(*letter), now};
        return answered_.notify_all();
      case Kind::kProbe:
        if (probes_.size() < kMostWaiting) probes_.push_back(std::move(*letter));
        return probing_.wake();
      case Kind::kPing:
        if (callers_.size() < kMostWaiting) callers_.push_back(letter->sender);
        break;
      case Kind::kView: answer.contacts = own_view_.contacts; break;
      case Kind::kEcho: break;
    }
  }
  send(sender, std::move(answer));
}

void MeshOverlay::measure_load() {
  const Instant now = monotonic_now();
  if (now - load_measured_ < kSecond) return;
  const double elapsed = static_cast<double>(now - std::exchange(load_measured_, now)) / kSecond;
  const double before = std::exchange(cpu_seconds_, cpu_seconds());
  const double busy = std::clamp((cpu_seconds_ - before) / elapsed / usable_cores(), 0.0, 1.0);
  surveyor_.set_load(
      std::lerp<double>(surveyor_.self().load, busy, std::min(1.0, elapsed / kLoadMemorySeconds)));
}

Micros MeshOverlay::survey() {
  measure_load();
  surveyor_.step(*this);

  const std::lock_guard lock(mutex_);
  for (const placement::Peer& caller : std::exchange(callers_, {})) surveyor_.on_ping(caller);
  own_view_ = surveyor_.view();
  const Instant now = monotonic_now();
  std::erase_if(views_, [&](const auto& entry) { return entry.second.until < now; });
  std::erase_if(links_, [&](const auto& entry) { return entry.second.until < now; });

  const auto neighbours =
      std::ranges::count_if(own_view_.contacts, [](const Contact& one) { return one.round_trip > 0; });
  const bool settled = neighbours > 0 && surveyor_.settled();
  keep_for_ = settled ? kKeepSettled : kKeepUnsettled;
  // A link that seems to have changed is measured again soon, to tell a change from an outlier.
  if (settled) return std::min(surveyor_.doubts() ? kSlowestPing / 4 : kSlowestPing, kRound / neighbours);
  return neighbours > 0 ? kBriskPing : 5 * kBriskPing;
}

std::optional<Contact> MeshOverlay::ping(const placement::Peer&, NodeId node) {
  const std::optional<Answer> answer = ask({&node, 1}, {Kind::kPing}, kPatience).front();
  return answer ? std::optional(Contact{answer->letter.sender, answer->round_trip}) : std::nullopt;
}

std::optional<View> MeshOverlay::view(NodeId node) {
  if (node == Directory::kSelf) return own_view();
  if (!directory_.is_up(node)) return std::nullopt;
  std::unique_lock lock(mutex_);
  if (const auto kept = views_.find(node); kept != views_.end()) return kept->second.value;
  lock.unlock();
  std::optional<View> view;
  if (const std::optional<Answer> answer = ask({&node, 1}, {Kind::kView}, kPatience).front())
    view = View{answer->letter.sender, answer->letter.contacts};
  lock.lock();
  views_[node] = {view, monotonic_now() + (view ? keep_for_ : kPatience)};
  return view;
}

// If either is the other's neighbour, the link has been measured and filtered already. Delay is only ever
// added, so of two figures the lower is the truer.
std::optional<float> MeshOverlay::known_round_trip(NodeId a, NodeId b) {
  const std::optional<View> from = view(a), to = view(b);
  if (!from || !to) return 0;
  const float there = round_trip_in(*from, b), back = round_trip_in(*to, a);
  if (there + back > 0) return there > 0 && back > 0 ? std::min(there, back) : there + back;
  const std::lock_guard lock(mutex_);
  const auto kept = links_.find(std::minmax(a, b));
  return kept == links_.end() ? std::nullopt : std::optional(kept->second.value);
}

std::optional<std::vector<double>> MeshOverlay::probe(NodeId candidate, std::span<const NodeId> ends) {
  std::vector<double> round_trips(ends.size());
  Letter question{Kind::kProbe};
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (ends[i] == candidate) continue;
    const std::optional<float> known = known_round_trip(candidate, ends[i]);
    if (known == 0) return std::nullopt;
    round_trips[i] = known.value_or(0);
    if (!known) question.contacts.push_back({{ends[i]}});
  }
  if (question.contacts.empty()) return round_trips;

  View timed;
  if (candidate == Directory::kSelf) {
    timed.contacts = time_links(question.contacts);
  } else if (auto answer = ask({&candidate, 1}, question, (kProbeSamples + 1) * kPatience).front()) {
    timed.contacts = std::move(answer->letter.contacts);
  }
  bool reaches_all = true;
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (ends[i] == candidate || round_trips[i] > 0) continue;
    const float round_trip = round_trip_in(timed, ends[i]);
    links_[std::minmax(candidate, ends[i])] = {round_trip, monotonic_now() + keep_for_};
    round_trips[i] = round_trip;
    reaches_all &= round_trip > 0;
  }
  return reaches_all ? std::optional(round_trips) : std::nullopt;
}

std::vector<Contact> MeshOverlay::time_links(std::span<const Contact> ends) {
  std::vector<NodeId> nodes;
  for (const Contact& end : ends) nodes.push_back(end.peer.id);
  std::map<NodeId, placement::SampleFilter> filters;
  for (int sample = 0; sample < kProbeSamples; ++sample) {
    for (const std::optional<Answer>& answer : ask(nodes, {Kind::kEcho}, kPatience)) {
      if (answer) filters[answer->letter.sender.id].add(answer->round_trip);
    }
  }
  std::vector<Contact> reached;
  for (const auto& [node, filter] : filters) reached.push_back({{node}, filter.value()});
  return reached;
}

Micros MeshOverlay::answer_probes() {
  std::unique_lock lock(mutex_);
  if (probes_.empty()) return kNever;
  const Letter question = std::move(probes_.front());
  probes_.pop_front();
  lock.unlock();
  send(question.sender.id, {Kind::kAnswer, question.number, {}, time_links(question.contacts)});
  return 0;
}

}  // namespace weir::server
