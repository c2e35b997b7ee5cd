#include "server/broker_metrics.h"

#include "server/channel_report.h"

namespace weir::server {
namespace {

using broker::Statistics;

struct Figure {
  std::string_view name;
  std::uint64_t Statistics::* field;
  std::string_view help;
};

constexpr Figure kFigures[] = {
    {"weir_connections_accepted_total", &Statistics::connections_accepted, "Clients that connected."},
    {"weir_connections_refused_total", &Statistics::connections_refused,
     "Connections that were refused or never finished connecting."},
    {"weir_protocol_errors_total", &Statistics::protocol_errors,
     "Connections closed for a malformed or forbidden packet."},
    {"weir_sessions_expired_total", &Statistics::sessions_expired, "Sessions that expired."},
    {"weir_bytes_received_total", &Statistics::bytes_received, "MQTT bytes from clients."},
    {"weir_bytes_sent_total", &Statistics::bytes_sent, "MQTT bytes to clients."},
    {"weir_messages_received_total", &Statistics::messages_received, "Messages accepted from clients."},
    {"weir_messages_sent_total", &Statistics::messages_sent,
     "Messages passed to clients, rules and bridges."},
    {"weir_messages_denied_total", &Statistics::messages_denied,
     "Messages that an ACL or a reserved topic kept out."},
    {"weir_messages_refused_total", &Statistics::messages_refused, "Messages refused for want of room."},
    {"weir_messages_spilled_total", &Statistics::messages_spilled,
     "Deliveries that were queued on disk only."},
    {"weir_publishers_paused_total", &Statistics::publishers_paused,
     "Times that a publisher was made to wait."},
    {"weir_store_commits_total", &Statistics::commits, "Group commits."},
    {"weir_store_commit_failures_total", &Statistics::commit_failures,
     "Commits that failed and were tried again."},
    {"weir_clients_connected", &Statistics::clients_connected, "Clients connected now."},
    {"weir_sessions", &Statistics::sessions, "Client sessions, connected or not."},
    {"weir_subscriptions", &Statistics::subscriptions, "Topic filters subscribed to."},
    {"weir_subscription_bytes", &Statistics::subscription_bytes,
     "Memory counted against the limit on subscriptions."},
    {"weir_will_bytes", &Statistics::will_bytes, "Memory counted against the limit on wills."},
    {"weir_input_bytes", &Statistics::input_bytes, "Bytes of packets that are partly received or waiting."},
    {"weir_input_evictions_total", &Statistics::input_evictions,
     "Clients disconnected at the limit on those."},
    {"weir_retained_messages", &Statistics::retained_messages, "Retained messages."},
    {"weir_retained_bytes", &Statistics::retained_bytes,
     "Memory counted against the limit on retained messages."},
    {"weir_queued_messages", &Statistics::queued_messages, "Messages waiting in queues."},
    {"weir_queued_bytes", &Statistics::queued_bytes, "Bytes waiting in queues, in memory or on disk."},
    {"weir_queue_memory_bytes", &Statistics::queue_memory_bytes, "Bytes of queues that are in memory."},
    {"weir_store_bytes", &Statistics::store_bytes, "Bytes in use in the store."},
    {"weir_store_full", &Statistics::store_full, "1 while durable messages are refused."},
};

}  // namespace

void write_broker_metrics(MetricsWriter& out, const Statistics& now, std::size_t damaged_stores) {
  for (const auto& [name, field, help] : kFigures) {
    out.family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    out.sample(static_cast<double>(now.*field));
  }
  out.family("weir_messages_dropped_total", "counter", "Deliveries that were given up, by reason.");
  for (const auto& [reason, count] :
       {std::pair("slow_qos0", now.dropped_qos0), std::pair("queue_cap", now.dropped_at_cap),
        std::pair("too_large", now.dropped_too_large), std::pair("damaged", now.dropped_unreadable),
        std::pair("denied", now.dropped_denied), std::pair("expired", now.messages_expired)}) {
    out.sample(static_cast<double>(count), {{"reason", reason}});
  }
  out.gauge("weir_store_damaged", "Damaged stores kept aside in the data folder at start-up.",
            static_cast<double>(damaged_stores));
  write_channel_metrics(out, now.channels);
}

}  // namespace weir::server
