#include "connectors/outbox.h"

#include <algorithm>
#include <filesystem>

#include "access/secret.h"
#include "base/log.h"
#include "base/metrics.h"
#include "connectors/file_worker.h"
#include "connectors/http_worker.h"
#include "net/url.h"

namespace weir::connectors {
namespace {

constexpr std::size_t kFileParcelBytes = 256 << 10;
constexpr std::size_t kFileJobBytes = 1 << 20;
constexpr std::size_t kRequestsPerRuleAndHost = 8;

// Files rotate between parcels, so these are kept small beside a file.
std::size_t parcel_bytes(const FileSinkOptions& options) {
  return options.rotate_size == 0 ? kFileParcelBytes
                                  : std::min<std::size_t>(kFileParcelBytes, options.rotate_size / 16);
}

// One spelling for each file, which holds if the server next starts in another folder.
std::string absolute_path(std::string_view path) {
  std::error_code ignored;
  std::filesystem::path whole;
  for (const auto& name : std::filesystem::absolute(path, ignored)) {
    if (name != ".") whole /= name;
  }
  return whole;
}

// A file has one writer at a time, and a host a few requests from each rule.
std::string group_of(const Parcel& parcel) {
  if (parcel.is_for_file()) return parcel.target;
  const Result<net::Url> url = net::parse_url(parcel.target);
  return parcel_key_prefix(parcel.rule) + (url ? url->origin() : "");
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
  const auto* file = std::get_if<FileSinkOptions>(&options);
  if (file) {
    key_.assign(rule).append(1, '\0').append(target);
    const auto [growing, is_new] = growing_.try_emplace(key_, parcels_.size());
    if (!is_new && parcels_[growing->second].bytes.size() + row.size() <= parcel_bytes(*file)) {
      parcels_[growing->second].bytes += row;
      ++parcels_[growing->second].rows;
      return;
    }
    growing->second = parcels_.size();
  }
  parcels_.push_back({.rule = std::string(rule),
                      .target = file ? absolute_path(target) : std::string(target),
                      .options = options,
                      .rows = 1,
                      .bytes = std::string(row)});
}

Outbox::Outbox(broker::LocalBroker& broker, OutboxSettings settings)
    : broker_(broker), run_id_(access::random_hex(8)) {
  SinkQueue::Policy policy{.queue_bytes = settings.queue_bytes,
                           .cap_only_when_failing = true,
                           .jobs_per_group = 1,
                           .job_bytes = kFileJobBytes,
                           .first_retry = settings.first_retry,
                           .longest_retry = settings.longest_retry};
  file_queue_ = std::make_shared<SinkQueue>(policy);
  policy.cap_only_when_failing = false;
  policy.jobs_per_group = kRequestsPerRuleAndHost;
  policy.job_bytes = 0;
  http_queue_ = std::make_shared<SinkQueue>(policy);
  files_ = std::make_unique<FileWorker>(broker, *file_queue_);
  http_ = std::make_unique<HttpWorker>(broker, *http_queue_, std::move(settings.secrets));
}

Result<std::unique_ptr<Outbox>> Outbox::open(broker::LocalBroker& broker, OutboxSettings settings) {
  std::unique_ptr<Outbox> outbox(new Outbox(broker, std::move(settings)));
  WEIR_TRY(outbox->recover());
  return outbox;
}

Outbox::~Outbox() {
  if (const Result<> synced = broker_.sync(); !synced) {
    log::warning("some output was not queued before the stop: {}", synced.error().message);
  }
}

Result<> Outbox::recover() {
  std::map<std::string, std::uint64_t> queued_bytes;
  store::Scan scan{.space = kParcelSpace, .limit = 256};
  while (true) {
    const auto page = WEIR_TRY(broker_.scan(scan));
    if (page.empty()) break;
    scan.from = page.back().key + '\0';
    for (const auto& [key, stored] : page) {
      const auto parcel = std::make_shared<const Parcel>(WEIR_TRY(decode_parcel(stored)));
      next_id_ = std::max(next_id_.load(), parcel->id + 1);
      if (const auto* file = std::get_if<FileSinkOptions>(&parcel->options)) {
        // Before its first parcel, a file may have been given a header or a missing newline.
        queued_bytes.try_emplace(parcel->target, file->header.size() + 1).first->second +=
            parcel->bytes.size();
      }
      (parcel->is_for_file() ? file_queue_ : http_queue_)->push(parcel, stored.size(), group_of(*parcel));
    }
  }
  http_->start();
  return files_->start(queued_bytes);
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
  chain(commit, [pending = std::move(pending), files = file_queue_, http = http_queue_] {
    for (const auto& [parcel, stored_size, group] : pending) {
      (parcel->is_for_file() ? files : http)->push(parcel, stored_size, group);
    }
  });
}

void Outbox::drop_rule(broker::Commit& commit, const std::string& rule) {
  commit.changes.push_back(store::Change::erase_prefix(kParcelSpace, parcel_key_prefix(rule)));
  chain(commit, [rule, files = file_queue_, http = http_queue_] {
    files->drop_rule(rule);
    http->drop_rule(rule);
  });
}

Result<> Outbox::check(const SinkOptions& options) const {
  if (const auto* http = std::get_if<HttpSinkOptions>(&options)) {
    if (http->timeout < kMillisecond || http->timeout > kHour)
      return fail("a timeout must be from 1ms to 1h");
    WEIR_TRY(http_->headers_for(*http));
    return {};
  }
  const auto& file = std::get<FileSinkOptions>(options);
  if (file.rotate_every != 0 && file.rotate_every < kSecond)
    return fail("a file cannot rotate more than once a second");
  if ((file.keep_files != 0 || file.keep_for != 0) && file.rotate_size == 0 && file.rotate_every == 0) {
    return fail("retention applies to rotated files, so it needs rotation by size or by age");
  }
  return {};
}

void Outbox::set_secrets(Secrets secrets) { http_->set_secrets(std::move(secrets)); }

SinkStatus Outbox::status(const std::string& rule) const {
  SinkStatus total = file_queue_->status(rule);
  add_up(total, http_queue_->status(rule));
  return total;
}

void Outbox::write_metrics(MetricsWriter& out) const {
  std::map<std::string, SinkStatus> rules = file_queue_->statuses();
  for (const auto& [rule, status] : http_queue_->statuses()) add_up(rules[rule], status);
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
