#include "connectors/outbox.h"

#include "access/secret.h"
#include "base/log.h"
#include "base/metrics.h"
#include "connectors/sink_worker.h"

namespace weir::connectors {
namespace {

std::string group_of(const Parcel& parcel) {
  return std::visit([&](const auto& kind) { return kind.group_of(parcel.rule, parcel.target); },
                    parcel.options);
}

void chain(broker::Commit& commit, std::function<void()> step) {
  commit.on_durable = [before = std::move(commit.on_durable), step = std::move(step)] {
    if (before) before();
    step();
  };
}

void add_up(SinkStatus& total, const SinkStatus& part) {
  total.queued += part.queued;
  total.queued_bytes += part.queued_bytes;
  total.delivered += part.delivered;
  total.refused += part.refused;
  total.dropped += part.dropped;
  total.failed_attempts += part.failed_attempts;
  if (!part.last_error.empty()) total.last_error = part.last_error;
}

}  // namespace

void OutboxBatch::add(std::string_view rule, const SinkOptions& options, std::string_view target,
                      std::string_view row) {
  const std::size_t room = std::visit([](const auto& kind) { return kind.parcel_bytes(); }, options);
  if (room > 0) {
    key_.assign(rule).append(1, '\0').append(1, static_cast<char>(options.index())).append(target);
    const auto [growing, is_new] = growing_.try_emplace(key_, parcels_.size());
    if (!is_new && parcels_[growing->second].bytes.size() + row.size() <= room) {
      parcels_[growing->second].bytes += row;
      ++parcels_[growing->second].rows;
      return;
    }
    growing->second = parcels_.size();
  }
  parcels_.push_back(
      {.rule = std::string(rule),
       .target = std::visit([&](const auto& kind) { return kind.stored_target(target); }, options),
       .options = options,
       .rows = 1,
       .bytes = std::string(row)});
}

Outbox::Outbox(broker::LocalBroker& broker, const OutboxSettings& settings)
    : broker_(broker), run_id_(access::random_hex(8)) {
  for_each_sink_kind([&, index = 0]<typename Kind>(const Kind&) mutable {
    queues_[index] = std::make_shared<SinkQueue>(
        SinkQueue::Policy{settings.queue_bytes, Kind::kPace, settings.first_retry, settings.longest_retry});
    workers_[index] = Kind::make_worker(broker, *queues_[index]);
    ++index;
  });
  set_secrets(settings.secrets);
}

Result<std::unique_ptr<Outbox>> Outbox::open(broker::LocalBroker& broker, const OutboxSettings& settings) {
  std::unique_ptr<Outbox> outbox(new Outbox(broker, settings));
  WEIR_TRY(outbox->recover());
  return outbox;
}

Outbox::~Outbox() {
  if (const Result<> synced = broker_.sync(); !synced) {
    log::warning("some output was not queued before the stop: {}", synced.error().message);
  }
}

Result<> Outbox::recover() {
  store::Scan scan{.space = kParcelSpace, .limit = 256};
  while (true) {
    const auto page = WEIR_TRY(broker_.scan(scan));
    if (page.empty()) break;
    scan.from = page.back().key + '\0';
    for (const auto& [key, stored] : page) {
      const auto parcel = std::make_shared<const Parcel>(WEIR_TRY(decode_parcel(stored)));
      next_id_ = std::max(next_id_.load(), parcel->id + 1);
      workers_[parcel->options.index()]->recover(*parcel);
      queues_[parcel->options.index()]->push(parcel, stored.size(), group_of(*parcel));
    }
  }
  for (const auto& worker : workers_) WEIR_TRY(worker->start());
  return {};
}

void Outbox::add_to(broker::Commit& commit, OutboxBatch batch) {
  if (batch.empty()) return;
  struct Pending {
    std::shared_ptr<const Parcel> parcel;
    std::size_t stored_size;
    std::string group;
  };
  std::vector<Pending> pending;
  for (Parcel& parcel : batch.parcels_) {
    parcel.id = next_id_++;
    parcel.run_id = run_id_;
    commit.changes.push_back(
        store::Change::put(kParcelSpace, parcel_key(parcel.rule, parcel.id), encode(parcel)));
    auto shared = std::make_shared<const Parcel>(std::move(parcel));
    pending.push_back({shared, commit.changes.back().value.size(), group_of(*shared)});
  }
  chain(commit, [pending = std::move(pending), queues = queues_] {
    for (const auto& [parcel, stored_size, group] : pending) {
      queues[parcel->options.index()]->push(parcel, stored_size, group);
    }
  });
}

void Outbox::drop_rule(broker::Commit& commit, const std::string& rule) {
  commit.changes.push_back(store::Change::erase_prefix(kParcelSpace, parcel_key_prefix(rule)));
  chain(commit, [rule, queues = queues_] {
    for (const auto& queue : queues) queue->drop_rule(rule);
  });
}

Result<> Outbox::check(const SinkOptions& options) const { return workers_[options.index()]->check(options); }

void Outbox::set_secrets(const Secrets& secrets) {
  for (const auto& worker : workers_) worker->set_secrets(secrets);
}

SinkStatus Outbox::status(const std::string& rule) const {
  SinkStatus total;
  for (const auto& queue : queues_) add_up(total, queue->status(rule));
  return total;
}

void Outbox::write_metrics(MetricsWriter& out) const {
  std::map<std::string, SinkStatus> rules;
  for (const auto& queue : queues_) {
    for (const auto& [rule, status] : queue->statuses()) add_up(rules[rule], status);
  }
  const auto family = [&](const char* name, const char* type, const char* help,
                          std::uint64_t SinkStatus::* field) {
    out.family(name, type, help);
    for (const auto& [rule, status] : rules) out.sample(static_cast<double>(status.*field), {{"rule", rule}});
  };
  family("weir_sink_queued_rows", "gauge", "Rows waiting for a file or URL.", &SinkStatus::queued);
  family("weir_sink_queued_bytes", "gauge", "Their size in the store.", &SinkStatus::queued_bytes);
  family("weir_sink_delivered_total", "counter", "Rows written or posted.", &SinkStatus::delivered);
  family("weir_sink_refused_total", "counter", "Rows that their target can never take.",
         &SinkStatus::refused);
  family("weir_sink_dropped_total", "counter", "Rows pushed out of a full queue.", &SinkStatus::dropped);
  family("weir_sink_failures_total", "counter", "Attempts that will be repeated.",
         &SinkStatus::failed_attempts);
}

}  // namespace weir::connectors
