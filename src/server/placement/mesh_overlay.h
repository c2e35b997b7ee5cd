#pragma once

#include <condition_variable>

#include "mesh/worker.h"
#include "placement/surveyor.h"
#include "server/placement/letter.h"
#include "server/placement/load_gauge.h"

namespace weir::server {

// Keeps this node's coordinates, and answers the other nodes. Letters go to the receiver's own NATS server,
// as rows do, so they time the path that rows would take. Any thread may use it, and may have to wait.
class MeshOverlay final : public placement::Overlay {
 public:
  MeshOverlay(mesh::Network& network, Directory& directory, LoadGauge load);
  ~MeshOverlay() override { stop(); }
  // Ends every wait, now and later.
  void stop();

  // Never waits.
  placement::View own_view() const;

  std::optional<placement::Contact> ping(const placement::Peer& caller, placement::NodeId node) override;
  // These two keep an answer for some seconds, so their traffic does not grow with the number of rules.
  std::optional<placement::View> view(placement::NodeId node) override;
  std::optional<std::vector<double>> probe(placement::NodeId candidate,
                                           std::span<const placement::NodeId> ends) override;
  std::optional<placement::NodeId> stranger() override { return directory_.pick(); }

 private:
  struct Answer {
    Letter letter;
    Instant arrived = 0;
    float round_trip = 0;
  };
  template <typename T>
  struct Kept {
    T value;
    Instant until = 0;
  };
  using Link = std::pair<placement::NodeId, placement::NodeId>;  // The first times the second.
  using Timings = std::map<Link, float>;

  void send(placement::NodeId node, Letter letter);
  std::vector<std::optional<Answer>> ask(std::span<const placement::NodeId> nodes, Letter question,
                                         Micros patience);
  void on_letter(std::string_view bytes);
  Micros survey();
  Micros answer_probes();
  std::optional<float> known_round_trip(const placement::View& from, placement::NodeId to) const;
  // Asks each of `from` to time each of `to`.
  void have_timed(std::span<const placement::NodeId> from, std::span<const placement::NodeId> to,
                  Timings& timings);

  mesh::Network& network_;
  Directory& directory_;

  // Only for survey().
  placement::Surveyor surveyor_;
  LoadGauge load_;

  mutable std::mutex mutex_;
  std::condition_variable answered_;
  bool stopped_ = false;
  Micros keep_for_ = 0;
  placement::View own_view_;
  std::uint64_t last_number_ = 0;
  std::map<std::pair<std::uint64_t, placement::NodeId>, std::optional<Answer>> awaited_;
  std::vector<placement::Peer> callers_;
  std::vector<Letter> probes_;
  std::map<placement::NodeId, Kept<std::optional<placement::View>>> views_;
  std::map<Link, Kept<float>> links_;  // 0 if the probe failed.

  mesh::Worker surveying_, probing_;
  std::unique_ptr<mesh::Listening> listening_;
};

}  // namespace weir::server
