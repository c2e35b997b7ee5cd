#include "server/placement/mesh_overlay.h"

#include <algorithm>

namespace weir::server {
namespace {

using placement::Contact;
using placement::NodeId;
using placement::View;
using Kind = Letter::Kind;

constexpr Micros kPatience = 1500 * kMillisecond;
constexpr int kProbeSamples = 2;
constexpr Micros kProbePatience = (kProbeSamples + 1) * kPatience;
constexpr std::size_t kMostWaiting = 64;
// Pings are brisk until the coordinates have settled. Then all neighbours take about kRound.
constexpr Micros kBriskPing = 100 * kMillisecond, kRound = 16 * kSecond, kSlowestPing = 4 * kSecond;
constexpr Micros kKeepUnsettled = kSecond, kKeepSettled = 10 * kSecond;

std::string subject_of(const std::string& node) { return "place." + node; }

float round_trip_in(std::span<const Contact> contacts, NodeId node) {
  const auto found = std::ranges::find(contacts, node, [](const Contact& one) { return one.peer.id; });
  return found == contacts.end() ? 0 : found->round_trip;
}

}  // namespace

MeshOverlay::MeshOverlay(mesh::Network& network, Directory& directory, LoadGauge load)
    : network_(network),
      directory_(directory),
      surveyor_(Directory::kSelf, std::random_device()()),
      load_(std::move(load)) {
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

Micros MeshOverlay::survey() {
  surveyor_.set_load(load_());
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

// A neighbour has been measured and filtered already.
std::optional<float> MeshOverlay::known_round_trip(const View& from, NodeId to) const {
  if (const float measured = round_trip_in(from.contacts, to); measured > 0) return measured;
  const std::lock_guard lock(mutex_);
  const auto kept = links_.find({from.self.id, to});
  return kept == links_.end() ? std::nullopt : std::optional(kept->second.value);
}

void MeshOverlay::have_timed(std::span<const NodeId> from, std::span<const NodeId> to, Timings& timings) {
  if (from.empty() || to.empty()) return;
  Letter question{Kind::kProbe};
  for (const NodeId node : to) question.contacts.push_back({{node}});
  const std::vector<std::optional<Answer>> answers = ask(from, question, kProbePatience);
  const Instant now = monotonic_now();
  const std::lock_guard lock(mutex_);
  for (std::size_t i = 0; i < from.size(); ++i) {
    for (const NodeId node : to) {
      const float round_trip = answers[i] ? round_trip_in(answers[i]->letter.contacts, node) : 0;
      timings[{from[i], node}] = round_trip;
      // One lost letter must not be believed for the three rounds that confirm a move.
      links_[{from[i], node}] = {round_trip, now + (round_trip > 0 ? keep_for_ : 0)};
    }
  }
}

std::optional<std::vector<double>> MeshOverlay::probe(NodeId candidate, std::span<const NodeId> ends) {
  const std::optional<View> own = view(candidate);
  if (!own) return std::nullopt;
  Timings timings;
  const auto is_known = [&](const View& from, NodeId to) {
    const std::optional<float> known = known_round_trip(from, to);
    timings[{from.self.id, to}] = known.value_or(0);
    return known.has_value();
  };
  std::vector<NodeId> there, back;
  for (const NodeId end : ends) {
    if (end == candidate) continue;
    const std::optional<View> other = view(end);
    if (!other) return std::nullopt;
    if (!is_known(*own, end)) there.push_back(end);
    if (!is_known(*other, candidate)) back.push_back(end);
  }
  have_timed({&candidate, 1}, there, timings);
  have_timed(back, {&candidate, 1}, timings);

  std::vector<double> round_trips;
  for (const NodeId end : ends) {
    round_trips.push_back(placement::link_round_trip(timings[{candidate, end}], timings[{end, candidate}]));
    if (round_trips.back() == 0 && end != candidate) return std::nullopt;
  }
  return round_trips;
}

// All that wait are timed together, since every leaf may ask about one hub.
Micros MeshOverlay::answer_probes() {
  std::unique_lock lock(mutex_);
  std::vector<Letter> questions = std::exchange(probes_, {});
  lock.unlock();
  if (questions.empty()) return kNever;
  std::map<NodeId, placement::SampleFilter> filters;
  std::vector<NodeId> nodes;
  for (const Letter& question : questions) {
    for (const Contact& end : question.contacts) {
      if (filters.try_emplace(end.peer.id).second) nodes.push_back(end.peer.id);
    }
  }
  for (int sample = 0; sample < kProbeSamples; ++sample) {
    for (const std::optional<Answer>& answer : ask(nodes, {Kind::kEcho}, kPatience)) {
      if (answer) filters[answer->letter.sender.id].add(answer->round_trip);
    }
  }
  for (Letter& question : questions) {
    for (Contact& end : question.contacts) end.round_trip = filters[end.peer.id].value();
    send(question.sender.id, {Kind::kAnswer, question.number, {}, std::move(question.contacts)});
  }
  return 0;
}

}  // namespace weir::server
