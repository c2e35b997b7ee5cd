#pragma once

#include "cluster/registry.h"

// The current flowgraph: which instance runs where, and who reads what. It is a function of the declarations
// and the members, so every node works it out for itself.
namespace weir::cluster {

struct InputRef {
  mesh::LogAddress log;
  std::string host;    // Where its writer runs.
  std::string origin;  // The node whose messages these are, if they are one node's.
  // Of the node without which it gains nothing.
  mesh::Member::State state = mesh::Member::State::kUp;
  Timestamp silent_since = kNever;
};

// Either one log for each source, or the instances of a stage, from this layout on.
struct Upstream {
  std::vector<InputRef> sources;
  std::string stage;
  Layout layout;
};

struct Reader {
  std::string name;
  std::string node;
  Timestamp silent_since = kNever;
};

struct InstanceSpec {
  mesh::LogAddress log;
  std::string host;  // Empty if no node can reach its log.
  std::string stage;
  StageKind kind = StageKind::Head;
  std::size_t stage_index = 0;
  std::shared_ptr<const Deployment> deployment;  // The newest that uses it.
  std::vector<std::string> rules;                // That use it now.
  std::vector<Period> periods;
  Upstream upstream;
  std::vector<Reader> readers;

  Layout layout;
  std::size_t index = 0;
  std::optional<Layout> successor;  // It has only to seal its log.
  std::vector<std::shared_ptr<const Definition>> file_tables;
  bool in_loop = false;  // An echo whose rule may come to read its own output.
};

struct DeliverySpec {
  std::shared_ptr<const Deployment> deployment;
  Upstream upstream;
};

struct Flowgraph {
  std::map<std::string, InstanceSpec> instances;                     // By the name of their logs.
  std::map<std::string, DeliverySpec> deliveries;                    // By deployment.
  std::map<std::string, std::vector<Reader>> ingest_readers;         // By node.
  std::map<std::string, std::shared_ptr<const Deployment>> present;  // By rule key.
  std::set<Reading> reads;
  std::set<std::string> stages;
  std::vector<mesh::Member> members;
  Timestamp changes_at = kNever;  // When a deployment that is finishing goes.
};

Flowgraph make_flowgraph(const Declared& declared, std::vector<mesh::Member> members, Timestamp now);

mesh::LogAddress ingest_log(const mesh::Member& node);
mesh::LogAddress instance_log(const std::string& stage, std::uint32_t generation, std::size_t index,
                              const Host& host);
std::string delivery_name(const std::string& deployment, const std::string& node);
// The stage that a log belongs to; empty if it is no instance's.
std::string stage_of_log(std::string_view name);

// How long after its end a deployment may still have input to finish.
inline constexpr Micros kTimeToFinish = kMinute;

}  // namespace weir::cluster
