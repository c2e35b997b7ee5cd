#include "mesh/membership.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/log.h"

namespace weir::mesh {
namespace {

const std::string kMemberKey = "member", kForgottenPrefix = "forgotten.";
constexpr std::string_view kHeartbeatPrefix = "weir.beat.";
constexpr Micros kProbeInterval = 3 * kSecond;

std::string hello_subject(const std::string& node) { return "weir.hello." + node; }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool is_loopback(std::string_view url) {
  return std::ranges::any_of(std::array{"//127.", "//localhost:", "//[::1]"},
                             [&](const char* host) { return url.find(host) != std::string_view::npos; });
}

}  // namespace

Membership::Membership(const Settings& settings, Entries& entries, std::function<void()> changed)
    : settings_(settings),
      entries_(entries),
      changed_(std::move(changed)),
      self_{.name = settings.node,
            .site = settings.leaf ? settings.node : "",
            .nats = settings.advertise.empty() ? settings.nats : settings.advertise,
            .started = wall_now()},
      host_(host_name()) {}

void Membership::introduce(const std::string& store) {
  self_.store = store;
  write_entry();
}

void Membership::write_entry() {
  std::string bytes;
  ByteWriter out(bytes);
  for (const std::string& field : {self_.site, self_.nats, self_.store, host_}) out.text(field);
  out.fixed(self_.started);
  out.fixed(wall_now());  // Forgetting names one entry, so this one must differ from the last.
  entries_.put(kMemberKey, std::move(bytes));
}

std::string Membership::entry_of(const std::string& name) const {
  for (Entry& entry : entries_.list(kMemberKey)) {
    if (entry.writer == name && entry.key == kMemberKey) return std::move(entry.value);
  }
  return {};
}

void Membership::return_if_forgotten() {
  for (const Entry& entry : entries_.list(kForgottenPrefix + self_.name)) {
    if (entry.value == entry_of(self_.name)) write_entry();
  }
}

std::vector<Member> Membership::members() const {
  const std::vector<Entry> forgotten = entries_.list(kForgottenPrefix);
  std::vector<Member> members;
  for (const Entry& entry : entries_.list(kMemberKey)) {
    if (entry.key != kMemberKey) continue;
    ByteReader in(entry.value);
    Member member{.name = entry.writer,
                  .site = std::string(in.text()),
                  .nats = std::string(in.text()),
                  .store = std::string(in.text())};
    // Another machine's loopback address would lead to this machine's server.
    if (in.text() != host_ && is_loopback(member.nats)) member.nats.clear();
    member.started = in.fixed<Timestamp>();
    const auto forgets_it = [&](const Entry& each) {
      return each.key == kForgottenPrefix + member.name && each.value == entry.value;
    };
    if (member.name == self_.name) {
      members.push_back(self_);
    } else if (in.ok() && std::ranges::none_of(forgotten, forgets_it)) {
      const std::lock_guard lock(mutex_);
      const Liveness::Verdict verdict = liveness_.verdict(member.name);
      member.state = verdict.state;
      // By the wall clock as it was at the start, so that the figure stays the same from call to call.
      if (verdict.state != Member::State::kUp)
        member.silent_since = self_.started + verdict.silent_since - started_;
      members.push_back(std::move(member));
    }
  }
  return members;
}

Result<> Membership::forget(const std::string& name) {
  const std::vector<Member> all = members();
  const auto member = std::ranges::find(all, name, &Member::name);
  if (member == all.end()) return fail("there is no node '{}'", name);
  if (member->state == Member::State::kUp) return fail("node '{}' is running; stop it first", name);
  entries_.put(kForgottenPrefix + name, entry_of(name));
  return {};
}

bool Membership::in_touch() const {
  const std::lock_guard lock(mutex_);
  return liveness_.in_touch(monotonic_now());
}

void Membership::on_sign() {
  const std::lock_guard lock(mutex_);
  liveness_.on_sign(monotonic_now());
}

void Membership::beat(Connection& core) const {
  const auto [stream, sequence] = entries_.position();
  std::string bytes;
  ByteWriter out(bytes);
  out.varint(kProtocol);
  out.fixed(self_.started);
  out.varint(stream);
  out.varint(sequence);
  core.publish(std::string(kHeartbeatPrefix) + self_.name, bytes);
}

bool Membership::on_heartbeat(const Incoming& heartbeat) {
  const std::string name(heartbeat.subject.substr(kHeartbeatPrefix.size()));
  ByteReader in(heartbeat.bytes);
  if (const std::uint64_t protocol = in.varint(); protocol != kProtocol) {
    log::warning("cluster: ignoring node '{}', whose version speaks protocol {}, not {}", name, protocol,
                 kProtocol);
    return false;
  }
  const auto started = in.fixed<Timestamp>();
  const std::uint64_t stream = in.varint(), sequence = in.varint();
  if (!in.ok()) return false;
  if (name == self_.name) {
    if (started != self_.started) namesake_heard_ = true;
    // A leaf's heartbeat has been to the core and back.
    if (settings_.leaf) on_sign();
    return false;
  }
  std::unique_lock lock(mutex_);
  const bool returned = liveness_.on_heartbeat(name, monotonic_now());
  lock.unlock();
  if (returned) {
    log::info("cluster: node '{}' is back", name);
    changed_();
  }
  return entries_.on_sequence_heard(stream, sequence);
}

void Membership::probe_silent() {
  if (!in_touch()) return;
  std::map<std::string, std::future<Member::State>> probes;
  for (const Member& member : members()) {
    const Instant now = monotonic_now();
    const std::lock_guard lock(mutex_);
    if (member.name == self_.name || !liveness_.is_silent(member.name, now)) continue;
    if (member.state != Member::State::kUp && now < next_probes_[member.name]) continue;
    next_probes_[member.name] = now + kProbeInterval;
    probes[member.name] = std::async(std::launch::async, [this, member] {
      // A node that answers at its own server is alive, behind a broken route.
      const bool down =
          !member.nats.empty() && Connection::probe(settings_, member.nats, hello_subject(member.name)) ==
                                      Reply::Status::kNobodyListens;
      return down ? Member::State::kDown : Member::State::kUnreachable;
    });
  }
  for (auto& [name, probe] : probes) {
    const Member::State state = probe.get();
    std::unique_lock lock(mutex_);
    if (!liveness_.on_probed(name, state, monotonic_now())) continue;
    lock.unlock();
    log::warning("cluster: node '{}' is {}", name, to_text(state));
    changed_();
  }
}

std::unique_ptr<Listening> Membership::answer_hellos(Connection& connection) const {
  return connection.subscribe(hello_subject(self_.name), [this, &connection](const Incoming& hello) {
    const std::string started = std::to_string(self_.started);
    if (hello.bytes != started) connection.publish(std::string(hello.reply_to), started);
  });
}

Result<bool> Membership::is_name_taken(Connection& core, bool only_older) const {
  if (core.state().url.empty()) return fail("{}", core.state().error);
  // No answer may mean a route that has yet to learn of the last run's end. A namesake's heartbeats tell
  // later.
  const Reply reply = core.request(hello_subject(self_.name), std::to_string(self_.started), kSecond);
  return reply.status == Reply::Status::kAnswered &&
         (!only_older || std::strtoll(reply.bytes.c_str(), nullptr, 10) < self_.started);
}

}  // namespace weir::mesh
