#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <set>

#include "broker/local.h"
#include "mesh/network.h"
#include "mesh/worker.h"

namespace weir::mesh {

// Sends one other node what it wants. To the broker it is a subscriber with that node's filters, so content
// filters, channels, the queue on disk and its cap are the broker's own.
class Outlet {
 public:
  static constexpr std::string_view kConsumerPrefix = "cluster.to.";

  static Result<std::unique_ptr<Outlet>> open(Network& network, broker::LocalBroker& broker,
                                              const Member& node);
  Outlet(Network& network, broker::LocalBroker& broker, Member node);
  ~Outlet();
  // Drops the queue of one that is closed.
  static void erase(broker::LocalBroker& broker, const std::string& node);

  // For one thread. `interest` is the node's interest entries, by key.
  void update(const Member& node, std::map<std::string, std::string> interest);
  // Sends it the retained messages, once more.
  void catch_up();
  void ask_to_stop() { worker_.ask_to_stop(); }

  const Site& site() const { return node_.site; }
  broker::SessionInfo queue() const;
  std::uint64_t sent() const { return sent_; }
  bool is_failing() const { return failing_; }

 private:
  void follow_interest(std::map<std::string, std::string> interest);
  void set_all_filters();
  Micros step();
  void note_losses();
  bool fill_parcels();
  void send_loose(const std::string& parcel);
  Result<> send_reliable();
  void hold_or_release();
  void commit(broker::Commit commit);

  Network& network_;
  broker::LocalBroker& broker_;
  const Member node_;  // Its name and site.
  const bool is_far_;  // At another site.
  std::unique_ptr<Log> log_;
  std::atomic<bool> up_ = true;
  std::atomic<bool> failing_ = false;
  std::atomic<std::uint64_t> sent_ = 0;
  std::atomic<std::uint64_t> unsent_ = 0;  // Taken from the queue.

  // For update().
  std::optional<std::map<std::string, std::string>> interest_;
  std::set<std::string> unfit_;  // Filters that the broker refused.
  std::string store_;

  std::mutex holding_mutex_;
  bool holding_ = false;
  std::atomic<bool> behind_ = false;

  // For step().
  std::vector<broker::Delivery> batch_;
  std::size_t take_at_once_ = 1;
  std::deque<std::string> pieces_;
  std::map<broker::ChannelId, broker::Sequence> through_;
  bool synced_ = false;
  bool reached_ = false;
  std::uint64_t parcels_ = 0;
  std::uint64_t dropped_ = 0;
  Instant failing_since_ = kNever;
  Instant next_retry_ = 0;
  Instant next_loss_check_ = 0;

  Worker worker_;
  std::unique_ptr<broker::Consumer> consumer_;
};

}  // namespace weir::mesh
