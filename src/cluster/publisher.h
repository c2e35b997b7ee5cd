#pragma once

#include "cluster/context.h"

namespace weir::cluster {

// It listens on an address of this machine, so other nodes never hear of it.
bool is_private(const dataflow::Object& object);

// Turns changes to one node's program into definitions for all.
class Publisher {
 public:
  explicit Publisher(Context& context) : context_(context) {}

  // Says in each change whether the rule's state in the cluster is kept.
  Result<> put_changes(const dataflow::Program& program, std::span<dataflow::Change> changes, Timestamp now);
  void put_pause(const std::string& key, bool paused, Timestamp now);
  void put_rows(const dataflow::Object& table, Timestamp now);

  // The highest stamps since it was last asked, by key. No change takes effect later than its stamp.
  std::map<std::string, Timestamp> take_stamps() { return std::exchange(stamps_, {}); }

 private:
  Result<> put_object(const dataflow::Program& program, const dataflow::Object& object,
                      dataflow::Change& change, Declared& declared, Timestamp now);
  void put(Definition definition, Declared& declared);

  Context& context_;
  std::map<std::string, Timestamp> stamps_;
};

}  // namespace weir::cluster
