#include "server/channel_report.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "data/json_object.h"

namespace weir::server {
namespace {

using broker::ChannelStatistics;
constexpr auto& kBounds = ChannelStatistics::kLatencyBounds;

double seconds(Micros duration) { return static_cast<double>(duration) / kSecond; }

// As the bucket that holds it: "<= 5ms".
std::string quantile(const ChannelStatistics& channel, double fraction) {
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < kBounds.size(); ++i) {
    seen += channel.latencies[i];
    if (static_cast<double>(seen) >= fraction * static_cast<double>(channel.delivered))
      return "<= " + format_duration(kBounds[i]);
  }
  return "> " + format_duration(kBounds.back());
}

std::vector<std::string> histogram(const ChannelStatistics& channel) {
  std::vector<std::string> buckets;
  for (std::size_t i = 0; i < channel.latencies.size(); ++i) {
    buckets.push_back(
        JsonObject()
            .add("up_to_seconds", i < kBounds.size() ? Value::real(seconds(kBounds[i])) : Value())
            .add("count", channel.latencies[i])
            .take());
  }
  return buckets;
}

std::string to_json(const ChannelStatistics& channel) {
  constexpr std::string_view kOverflows[] = {"oldest", "refuse", "latest"};
  const broker::ChannelSettings& settings = channel.settings;
  const std::string deadline = format_duration(settings.deadline);
  const std::string p50 = quantile(channel, 0.5), p99 = quantile(channel, 0.99);
  return JsonObject()
      .add("name", settings.name)
      .add("deadline", settings.deadline == kNever ? Value() : Value::text(deadline))
      .add("overflow", kOverflows[static_cast<std::size_t>(settings.overflow)])
      .add("delivered", channel.delivered)
      .add("late", channel.late)
      .add("refused", channel.refused)
      .add("dropped", channel.dropped)
      .add("scheduled", channel.scheduled)
      .add("failure_rate", Value::real(std::ceil(channel.failure_rate() * 1e6) / 1e6))
      .add("p50", channel.delivered == 0 ? Value() : Value::text(p50))
      .add("p99", channel.delivered == 0 ? Value() : Value::text(p99))
      .add_array("latency", histogram(channel))
      .take();
}

void write_histogram(MetricsWriter& out, const ChannelStatistics& channel) {
  const std::string_view name = channel.settings.name;
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < channel.latencies.size(); ++i) {
    seen += channel.latencies[i];
    const std::string bound = i < kBounds.size() ? fmt::format("{}", seconds(kBounds[i])) : "+Inf";
    out.sample(static_cast<double>(seen), {{"channel", name}, {"le", bound}}, "_bucket");
  }
  out.sample(channel.total_latency / kSecond, {{"channel", name}}, "_sum");
  out.sample(static_cast<double>(channel.delivered), {{"channel", name}}, "_count");
}

}  // namespace

std::string channels_json(std::span<const ChannelStatistics> channels) {
  std::vector<std::string> items;
  for (const ChannelStatistics& channel : channels) items.push_back(to_json(channel));
  return json_array(items);
}

void write_channel_metrics(MetricsWriter& out, std::span<const ChannelStatistics> channels) {
  const auto each = [&](std::string_view name, std::string_view help, auto figure) {
    out.family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    for (const ChannelStatistics& channel : channels)
      out.sample(static_cast<double>(std::invoke(figure, channel)), {{"channel", channel.settings.name}});
  };
  each("weir_channel_late_total", "Deliveries made after the deadline.", &ChannelStatistics::late);
  each("weir_channel_refused_total", "Messages refused by overloaded matching or a full queue.",
       &ChannelStatistics::refused);
  each("weir_channel_dropped_total", "Deliveries dropped from a full queue.", &ChannelStatistics::dropped);
  each("weir_channel_scheduled_total", "Messages that went through the matching threads.",
       &ChannelStatistics::scheduled);
  each("weir_channel_failure_ratio", "The share that was late, refused or dropped, since the start.",
       &ChannelStatistics::failure_rate);
  out.family("weir_channel_latency_seconds", "histogram", "From a message's arrival to each socket write.");
  for (const ChannelStatistics& channel : channels) write_histogram(out, channel);
}

}  // namespace weir::server
