#include "udp/sources.h"

#include "base/log.h"
#include "udp/ingress.h"
#include "udp/rows.h"

namespace weir::udp {
namespace {

using offload::Message;
using Kind = Message::Kind;
constexpr std::uint64_t kStateVersion = 1;

struct Reader {
  Lane lane;
  dataflow::Flow* flow = nullptr;
  net::Address address;
};

struct Topics {
  std::string shared;                                          // Empty if every lane has a stage.
  std::vector<std::pair<std::string, std::size_t>> of_stages;  // With the size of each one's layout.
};

}  // namespace

struct Sources::Parts {
  Result<Ingress*> started() {
    if (!ingress) ingress = WEIR_TRY(Ingress::start(settings, ready));
    return ingress.get();
  }
  void deliver(const Message& message, const std::function<void(const dataflow::Input&)>& ingest);

  dataflow::Engine& engine;
  offload::Settings settings;
  std::function<void()> ready;
  std::unique_ptr<Ingress> ingress;
  States stored;
  std::unordered_map<std::uint32_t, Reader> readers;  // By action.
  std::unordered_map<std::uint32_t, Topics> topics;   // By the PortPlan's id.
  MessageList taken;
  std::vector<Message> messages;
};

Sources::Sources(dataflow::Engine& engine, offload::Settings settings, std::function<void()> ready)
    : parts_(new Parts{engine, std::move(settings), std::move(ready)}) {}

Sources::~Sources() = default;

Result<void> Sources::check(const plan::Plan& plan) const {
  for (const plan::Source& source : plan.sources) {
    if (!source.udp) continue;
    const net::Address address{source.udp->host, source.udp->port};
    if (parts_->ingress && parts_->ingress->listens_on(address)) continue;
    if (const Result<Descriptor> socket = bind_socket(address); !socket)
      return fail_at(source.span, socket.error().message);
  }
  return {};
}

void Sources::follow() {
  Parts& parts = *parts_;
  const std::vector<dataflow::Flow*>& flows = parts.engine.udp_flows();
  std::vector<PortPlan> plans = derive({flows.data(), flows.size()});
  if (plans.empty() && parts.topics.empty()) return;
  const Result<Ingress*> ingress = parts.started();
  if (!ingress) return log::error("udp() cannot be read: {}", ingress.error().message);

  parts.readers.clear();
  parts.topics.clear();
  for (const PortPlan& plan : plans) {
    Topics& topics = parts.topics[plan.id];
    for (const Lane& lane : plan.lanes) {
      lane.source->has_stage() ? topics.of_stages.push_back({lane.topic, lane.source->datagram_bytes})
                               : void(topics.shared = lane.topic);
      dataflow::Flow* flow = flows[lane.flow];
      parts.readers[lane.action] = {lane, flow, plan.address};
      dataflow::Reader& reader =
          *std::next(flow->readers().begin(), static_cast<std::ptrdiff_t>(lane.source_index));
      if (reader.count_datagrams) continue;
      reader.count_datagrams = [from = *ingress, address = plan.address,
                                before = (*ingress)->received(plan.address)] {
        return from->received(address) - before;
      };
    }
  }
  (*ingress)->follow(std::move(plans), parts.stored);
  parts.stored.clear();
}

void Sources::Parts::deliver(const Message& message,
                             const std::function<void(const dataflow::Input&)>& ingest) {
  const auto send = [&](std::string_view topic, std::string_view datagram) {
    ingest({topic, datagram, std::max(message.arrival, engine.now())});
  };
  if (message.kind == Kind::Passed || message.kind == Kind::Short || message.kind == Kind::Tick) {
    const auto port = topics.find(message.action);
    if (port == topics.end()) return;
    if (!port->second.shared.empty()) send(port->second.shared, message.body);
    // Each rule rejects it for itself.
    for (const auto& [topic, bytes] : port->second.of_stages) {
      if (message.body.size() < bytes) send(topic, message.body);
    }
    return;
  }
  const auto found = readers.find(message.action);
  if (found == readers.end()) return;
  const Lane& lane = found->second.lane;
  if (message.kind == Kind::Late || message.kind == Kind::Untimely)
    return found->second.flow->reject(rejection_of(message, *lane.source));
  for (std::size_t at = 0; at < message.body.size() && lane.source->has_stage();
       at += lane.source->datagram_bytes)
    send(lane.topic, message.body.substr(at, lane.source->datagram_bytes));
}

Sources::Delivered Sources::deliver(const std::function<void(const dataflow::Input&)>& ingest) {
  Parts& parts = *parts_;
  if (!parts.ingress) return {};
  bool rows = false;
  parts.ingress->take(parts.taken);
  parts.taken.read(parts.messages);
  const std::span<const Message> messages = parts.messages;
  for (std::size_t first = 0, end = 0; first < messages.size(); first = end) {
    const Message& message = messages[first];
    end = first + 1;
    if (message.kind != Kind::Summary && message.kind != Kind::Row) {
      parts.deliver(message, ingest);
      continue;
    }
    while (end < messages.size() && messages[end].kind == message.kind &&
           messages[end].action == message.action)
      ++end;
    if (const auto reader = parts.readers.find(message.action); reader != parts.readers.end()) {
      rows = true;
      parts.engine.turn().arrival = parts.engine.now();
      emit_rows(*reader->second.flow, *reader->second.lane.source, messages.subspan(first, end - first),
                parts.engine.turn());
    }
  }
  return {!messages.empty(), rows};
}

void Sources::finish(bool ends_windows) {
  if (parts_->ingress) parts_->ingress->finish(ends_windows);
}

std::string Sources::save() {
  const States states = parts_->ingress ? parts_->ingress->take_states() : States{};
  if (states.empty()) return {};
  std::string saved;
  ByteWriter out(saved);
  out.varint(kStateVersion);
  for (const auto& [action, keys] : states) {
    out.fixed(action);
    out.varint(keys.size());
    for (const auto& [key, state] : keys) {
      out.fixed(key);
      for (const std::uint64_t number : {state.position, state.state, state.slots.size()}) out.varint(number);
      for (const std::int64_t word : state.slots) out.varint(static_cast<std::uint64_t>(word));
    }
  }
  return saved;
}

void Sources::load(std::string_view saved) {
  ByteReader in(saved);
  if (in.varint() != kStateVersion) in.fail();
  while (!in.at_end()) {
    offload::ActionState& keys = parts_->stored[in.fixed<std::uint32_t>()];
    for (std::size_t left = in.count(); left > 0; --left) {
      offload::KeyState& state = keys[in.fixed<std::int64_t>()];
      state = {in.varint(), in.varint(), std::vector<std::int64_t>(in.count())};
      for (std::int64_t& word : state.slots) word = static_cast<std::int64_t>(in.varint());
    }
  }
  if (in.ok()) return;
  log::warning("the detectors' stored state cannot be read, so their windows and patterns start afresh");
  parts_->stored.clear();
}

Result<void> Sources::attach(const std::string& interface) {
  return WEIR_TRY(parts_->started())->attach(interface);
}

Result<bool> Sources::detach(const std::string& interface) {
  if (parts_->ingress && parts_->ingress->detach(interface)) return true;
  return offload::remove_leftover(interface);
}

std::vector<std::string> Sources::interfaces() const {
  return parts_->ingress ? parts_->ingress->interfaces() : std::vector<std::string>{};
}

Result<std::string> Sources::status() { return WEIR_TRY(parts_->started())->status(); }

std::vector<std::string> Sources::places_of(const dataflow::Flow* flow) const {
  std::vector<std::string> lines;
  for (const auto& [action, reader] : parts_->readers) {
    if (reader.flow == flow) lines.push_back(parts_->ingress->place_of(reader.address, action));
  }
  return lines;
}

}  // namespace weir::udp
