#include "server/cluster/rules/ingest.h"

#include "base/log.h"
#include "cluster/chunks.h"
#include "cluster/log_writer.h"
#include "connectors/bridge_route.h"
#include "server/rules/message_input.h"

namespace weir::server {
namespace {

constexpr std::size_t kBatchMessages = 16'384;
constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
// Consumers order chunks, not messages, so a chunk spans little time.
constexpr Micros kChunkSpan = 10 * kMillisecond;
// A commit costs the same however little is in it, so when publishers stream they are spaced out.
constexpr std::size_t kStreamingMessages = 64;
constexpr Micros kCommitSpacing = 4 * kMillisecond;
constexpr Micros kLongestHold = 3 * kSecond;

// The last of a channel's messages that is in the log. A crash may have the broker use its sequence again, so
// it takes both to know a message that the log has.
struct Appended {
  broker::ChannelId channel = 0;
  broker::Sequence sequence = 0;
  Timestamp arrival = 0;

  static auto fields(auto& self) { return std::tie(self.channel, self.sequence, self.arrival); }
};

}  // namespace

class Ingest::Run {
 public:
  explicit Run(Ingest& ingest)
      : ingest_(ingest),
        job_(ingest.job_),
        writer_(ingest.context_, cluster::ingest_log(ingest.context_.network.self()), job_.worker) {
    writer_.on_delay = [this] {
      if (monotonic_now() - began_ > kLongestHold) hold(false);
    };
  }
  ~Run() { hold(false); }

  Result<> run() {
    const cluster::ObjectPtr last = WEIR_TRY(writer_.take_over());
    if (last && !last->cursors.empty())
      appended_ = WEIR_TRY(cluster::decode<std::vector<Appended>>(last->cursors));
    if (last) frontier_ = std::min(last->progress.frontier, wall_now());
    recovered_ = appended_;
    hold(true);
    job_.ready = true;
    job_.worker.set_trouble({});
    while (!job_.worker.stopping()) job_.worker.wait_until(WEIR_TRY(turn(wall_now())));
    return {};
  }

 private:
  void hold(bool holding) {
    if (std::exchange(holding_, holding) != holding) ingest_.consumer_->hold_publishers(holding);
  }

  Result<Timestamp> turn(Timestamp now) {
    const Timestamp collection = writer_.collect_garbage(*job_.spec(), now);
    job_.set_status({.name = cluster::ingest_log(ingest_.context_.network.self()).name,
                     .node = ingest_.context_.network.self().name,
                     .pace = writer_.is_full() ? "output full" : "keeping up",
                     .last_object = writer_.last(),
                     .stored_bytes = writer_.stored_bytes()});
    if (writer_.is_full()) {
      hold(false);
      return std::min(collection, now + kSecond);
    }
    std::vector<broker::Delivery>& taken = ingest_.taken_;
    if (taken.empty() && !ingest_.consumer_->take(taken, kBatchMessages)) {
      taken.clear();
      hold(true);
      writer_.promise({frontier_ = std::max(frontier_, now), kLongAgo}, false);
      return std::min(collection, writer_.wanted());
    }
    const std::size_t count = ingest_.taken_count_ = taken.size();
    WEIR_TRY(append(taken));
    ingest_.taken_count_ = 0;
    taken.clear();
    if (count >= kStreamingMessages && count < kBatchMessages)
      job_.worker.sleep(now + kCommitSpacing - std::max(now, wall_now()));
    return kLongAgo;
  }

  bool is_in_log(const broker::Delivery& delivery) const {
    const auto last = std::ranges::find(recovered_, delivery.channel, &Appended::channel);
    return last != recovered_.end() && delivery.sequence <= last->sequence &&
           delivery.message->arrival <= last->arrival;
  }

  void note(const broker::Delivery& delivery) {
    auto last = std::ranges::find(appended_, delivery.channel, &Appended::channel);
    if (last == appended_.end()) last = appended_.insert(last, {delivery.channel});
    *last = {delivery.channel, delivery.sequence, std::max(last->arrival, delivery.message->arrival)};
  }

  Result<> append(std::span<const broker::Delivery> deliveries) {
    cluster::Object object;
    broker::Commit done{.from = ingest_.consumer_.get()};
    Timestamp chunk_began = kLongAgo;
    bool exactly_once = false;
    for (const broker::Delivery& delivery : deliveries) {
      acknowledge(done, delivery);
      if (is_in_log(delivery)) continue;
      note(delivery);
      exactly_once |= delivery.message->qos == 2;
      frontier_ = std::max(frontier_, delivery.message->arrival);
      if (object.chunks.empty() || frontier_ - chunk_began > kChunkSpan ||
          object.chunks.back().count == cluster::kChunkMessages ||
          object.chunks.back().bytes.size() > kChunkBytes) {
        object.chunks.emplace_back();
        chunk_began = frontier_;
      }
      cluster::add_message(object.chunks.back(), to_input(*delivery.message, frontier_));
    }
    // Or after a crash its client would send it again, and the broker would not know it.
    if (exactly_once) WEIR_TRY(ingest_.broker_.sync());
    object.progress.frontier = frontier_;
    object.cursors = cluster::encode(appended_);
    began_ = monotonic_now();
    if (!object.chunks.empty()) WEIR_TRY(writer_.commit(std::move(object)));
    return ingest_.broker_.commit(std::move(done));
  }

  Ingest& ingest_;
  IngestJob& job_;
  cluster::LogWriter writer_;
  std::vector<Appended> appended_, recovered_;
  Timestamp frontier_ = 0;
  Instant began_ = monotonic_now();
  bool holding_ = false;
};

Result<std::unique_ptr<Ingest>> Ingest::start(cluster::Context& context, broker::LocalBroker& broker) {
  std::unique_ptr<Ingest> ingest(new Ingest(context, broker));
  ingest->job_.update({});
  ingest->consumer_ = WEIR_TRY(broker.open_consumer({.name = "cluster rules",
                                                     .durable = true,
                                                     .log_qos0 = true,
                                                     .ready = [&job = ingest->job_] { job.worker.wake(); },
                                                     .only_here = true}));
  return ingest;
}

Ingest::~Ingest() { job_.worker.stop(); }

void Ingest::follow(const cluster::Flowgraph& graph) {
  const std::string& self = context_.network.self().name;
  std::set<std::string> distinct;
  for (const cluster::Reading& reading : graph.reads) {
    if (reading.node.empty() || reading.node == self)
      distinct.insert({reading.filter, std::string(connectors::kHeartbeatTopic)});
  }
  const auto readers = graph.ingest_readers.find(self);
  job_.update(readers == graph.ingest_readers.end() ? std::vector<cluster::Reader>{} : readers->second);
  // Not before it knows its readers, or it would purge what they have yet to read.
  if (!filters_) job_.worker.keep_trying("ingest", [this] { return Run(*this).run(); });
  const std::vector<std::string> filters(distinct.begin(), distinct.end());
  if (std::exchange(filters_, filters) == filters) return;
  if (const Result<> set = consumer_->set_filters(filters); !set)
    log::error("rules cannot be fed: {}", set.error().message);
}

}  // namespace weir::server
