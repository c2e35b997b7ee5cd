#include "udp/instances.h"

#include <random>

#include "base/log.h"

namespace weir::udp {
namespace {

using offload::Message;
constexpr int kMostUnanswered = 3;
constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;
constexpr std::size_t kSendBatch = 256;

}  // namespace

Result<std::unique_ptr<Instances>> Instances::open(std::span<const std::string> remote, offload::Emit rows,
                                                   std::function<void()> answered) {
  auto instances = std::make_unique<Instances>();
  instances->rows_ = std::move(rows);
  instances->answered_ = std::move(answered);
  bool all_loopback = true;
  for (const std::string& text : remote) {
    const net::Address address = WEIR_TRY(net::parse_listen_address(text));
    all_loopback &= net::is_loopback(address.host);
    instances->remote_.push_back(WEIR_TRY(Endpoint::of(address)));
  }
  instances->reported_silent_.resize(remote.size());
  if (remote.empty()) {
    instances->threads_.resize(
        std::clamp<std::size_t>(std::thread::hardware_concurrency(), 1, offload::kMaxInstances));
  } else {
    const char* const hosts[2][2] = {{"::", "::1"}, {"0.0.0.0", "127.0.0.1"}};
    instances->socket_ = WEIR_TRY(bind_socket({hosts[instances->remote_.front().is_v4()][all_loopback], 0}));
  }
  return instances;
}

void Instances::follow(std::span<const Lane* const> lanes) {
  std::map<std::uint32_t, Splitter> before = std::exchange(splitters_, {});
  std::random_device random;
  for (const Lane* lane : lanes) {
    const std::uint32_t action = lane->action;
    if (auto kept = before.extract(action)) {
      splitters_.insert(std::move(kept));
      continue;
    }
    const plan::UdpSource& source = *lane->source;
    const auto release = [this, action](const offload::Merger::Row& row) {
      rows_({.kind = Message::Kind::Row,
             .action = action,
             .key = row.key,
             .position = static_cast<std::uint64_t>(row.window),
             .body = row.bytes});
    };
    Splitter splitter{{std::uint64_t{random()} << 32 | random(), source.window,
                       source.clock ? source.clock->ahead : kHour, source.instance_sql},
                      {source.window.kind, release},
                      std::vector<Heard>(std::min<std::size_t>(source.window.instances, hosts()))};
    tell(action, splitters_.emplace(action, std::move(splitter)).first->second, Message::Kind::Define);
  }
  for (const auto& [action, splitter] : before) tell(action, splitter, Message::Kind::Forget);
  flush();
}

void Instances::send_to(std::size_t host, const Message& message) {
  if (remote_.empty()) return threads_[host].waiting.add(message);
  offload::append_message(message, sender_.add(remote_[host]));
  if (sender_.waiting() >= kSendBatch) flush();
}

void Instances::tell(std::uint32_t action, const Splitter& splitter, Message::Kind kind) {
  const std::string body = kind == Message::Kind::Define ? splitter.definition.encode() : "";
  for (std::size_t host = 0; host < splitter.heard.size(); ++host) {
    send_to(host, {.kind = kind,
                   .action = action,
                   .position = static_cast<std::uint64_t>(splitter.watermark),
                   .body = body});
  }
}

void Instances::advance(std::uint32_t action, Timestamp watermark) {
  Splitter& splitter = splitters_.at(action);
  const offload::Window& window = splitter.definition.window;
  if (watermark <= splitter.watermark ||
      first_open_window(window, watermark) == first_open_window(window, splitter.watermark))
    return;
  splitter.watermark = watermark;
  tell(action, splitter, Message::Kind::Watermark);
}

void Instances::flush() {
  if (sender_.waiting() > 0) unsent_ += sender_.send(socket_.get());
  for (Local& local : threads_) {
    if (local.waiting.empty()) continue;
    if (!local.thread) local.thread = std::make_unique<InstanceThread>(answered_);
    local.thread->give(local.waiting);
  }
}

bool Instances::collect(Receiver& receiver, Instant now) {
  for (std::size_t host = 0; host < threads_.size(); ++host) {
    if (!threads_[host].thread) continue;
    const MessageList replies = threads_[host].thread->take_replies();
    replies.read(replies_);
    for (const Message& reply : replies_) hear(host, reply, now);
  }
  if (!socket_) return false;
  const std::span<const Receiver::Datagram> datagrams = receiver.receive(socket_.get());
  for (const Receiver::Datagram& datagram : datagrams) {
    const auto host = std::ranges::find(remote_, datagram.from);
    if (const std::optional<Message> reply = offload::parse_message(datagram.bytes);
        reply && host != remote_.end())
      hear(static_cast<std::size_t>(host - remote_.begin()), *reply, now);
  }
  return datagrams.size() == Receiver::kBatch;
}

void Instances::hear(std::size_t host, const Message& message, Instant now) {
  const auto found = splitters_.find(message.action);
  if (found == splitters_.end() || host >= found->second.heard.size()) return;
  Splitter& splitter = found->second;
  Heard& heard = splitter.heard[host];
  heard.unanswered = 0;
  if (message.kind == Message::Kind::Row) {
    for (const WindowRow& row : decode_rows(message.body)) {
      ++heard.rows;
      splitter.merger.add({row.key, row.window, std::string(row.values)}, now);
    }
  } else if (const std::optional<Progress> progress = Progress::decode(message.body)) {
    heard.progress = *progress;
    heard.first_open = std::max(heard.first_open, static_cast<std::int64_t>(message.position));
    if (splitter.definition.window.kind == offload::Window::Kind::Time)
      splitter.merger.close_before(first_open(splitter));
  }
}

bool Instances::is_silent(const Heard& heard) const {
  return !remote_.empty() && heard.unanswered > kMostUnanswered;
}

// A silent host is not waited for.
std::int64_t Instances::first_open(const Splitter& splitter) const {
  std::int64_t first = first_open_window(splitter.definition.window, splitter.watermark);
  for (const Heard& heard : splitter.heard) {
    if (!is_silent(heard)) first = std::min(first, heard.first_open);
  }
  return first;
}

void Instances::keep_up(Receiver& receiver, Instant now) {
  constexpr int kMostBatches = 1024;
  // A window is not lost if a thread has yet to come to it, or its row came while the server was held up.
  const bool busy = std::ranges::any_of(
      threads_, [](Local& local) { return local.thread && local.thread->backlog_bytes() > 0; });
  for (int batches = 0; batches < kMostBatches && collect(receiver, now);) ++batches;
  for (auto& [action, splitter] : splitters_) {
    for (Heard& heard : splitter.heard) ++heard.unanswered;
    if (!busy) splitter.merger.expire(now);
    tell(action, splitter, Message::Kind::Define);
  }
  const std::vector<Host> hosts = describe();
  for (std::size_t i = 0; i < remote_.size(); ++i) {
    if (reported_silent_[i] == !hosts[i].answers) continue;
    reported_silent_[i] = !hosts[i].answers;
    hosts[i].answers
        ? log::info("the instance at {} answers again", hosts[i].name)
        : log::error("the instance at {} does not answer, so its windows are lost", hosts[i].name);
  }
}

bool Instances::is_behind() {
  return std::ranges::any_of(threads_, [](Local& local) {
    return local.thread && local.thread->backlog_bytes() > kMaxBacklogBytes;
  });
}

bool Instances::is_idle() {
  for (const auto& [action, splitter] : splitters_) {
    const offload::Window& window = splitter.definition.window;
    if (window.kind == offload::Window::Kind::Time &&
        first_open(splitter) < first_open_window(window, splitter.watermark))
      return false;
  }
  return std::ranges::none_of(threads_,
                              [](Local& local) { return local.thread && local.thread->backlog_bytes() > 0; });
}

void Instances::give_up_waiting() {
  for (auto& [action, splitter] : splitters_) splitter.merger.expire(kNever);
}

std::vector<Instances::Host> Instances::describe() const {
  std::vector<Host> all;
  for (std::size_t i = 0; i < hosts(); ++i) {
    Host host{remote_.empty() ? fmt::format("thread {}", i) : remote_[i].text(), true};
    bool used = !remote_.empty();
    for (const auto& [action, splitter] : splitters_) {
      if (i >= splitter.heard.size()) continue;
      const Heard& heard = splitter.heard[i];
      used = true;
      host.answers &= !is_silent(heard);
      host.progress.events += heard.progress.events;
      host.progress.refused += heard.progress.refused;
      host.progress.rows += heard.rows;
    }
    if (used) all.push_back(std::move(host));
  }
  return all;
}

std::uint64_t Instances::lost_windows(std::uint32_t action) const {
  const auto found = splitters_.find(action);
  if (found == splitters_.end()) return 0;
  const Splitter& splitter = found->second;
  std::uint64_t lost = splitter.merger.lost();
  if (splitter.definition.window.kind == offload::Window::Kind::Count) return lost;
  for (const Heard& heard : splitter.heard)
    lost += heard.progress.rows - std::min(heard.progress.rows, heard.rows);
  return lost;
}

}  // namespace weir::udp
