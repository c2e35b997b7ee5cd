#pragma once

#include "dataflow/engine.h"
#include "offload/settings.h"

namespace weir::udp {

// Gives an engine's flows what their udp() sources read. For the engine's thread. It starts no thread of its
// own until something needs it.
class Sources {
 public:
  struct Delivered {
    bool anything = false;
    bool rows = false;
  };
  // `ready` says, on another thread, that deliver() has work.
  Sources(dataflow::Engine& engine, offload::Settings settings, std::function<void()> ready);
  ~Sources();

  // Whether each of the plan's addresses can be listened on. An error has the source's span.
  Result<void> check(const plan::Plan& plan) const;
  // After any change to the engine's flows, and before the next deliver().
  void follow();
  // Passes each datagram to `ingest`, and the data path's rows to their flows. Datagrams last until the next
  // call, and the engine is to be advanced before then.
  Delivered deliver(const std::function<void(const dataflow::Input&)>& ingest);

  // Stops reading. What is left comes with one more deliver().
  void finish(bool ends_windows);
  // The detectors' state, after finish(); and the reverse, before the first follow().
  std::string save();
  void load(std::string_view saved);

  Result<void> attach(const std::string& interface);
  // Also removes what a crash has left there. False if there was nothing to remove.
  Result<bool> detach(const std::string& interface);
  std::vector<std::string> interfaces() const;
  Result<std::string> status();
  // For EXPLAIN: where each of a running flow's plans is.
  std::vector<std::string> places_of(const dataflow::Flow* flow) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::udp
