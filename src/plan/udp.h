#pragma once

#include "offload/plan.h"
#include "operators/pattern/pattern.h"
#include "operators/window/windows.h"
#include "plan/plan.h"

// udp(), and how much of a query over it can be done on the data path.
namespace weir::plan {

class Builder;
struct Relation;

// Datagrams reach the engine as messages on this prefix and their address.
inline constexpr std::string_view kUdpTopics = "$udp/";

struct UdpSource {
  std::string host;  // An IP address.
  std::uint16_t port = 0;
  std::string address() const;
  std::string call_without_time;  // With its layout alone.

  // The first GROUP BY or pattern that reads it alone.
  struct Windows {
    std::size_t node = 0;
    std::optional<offload::Window::Kind> kind;  // Empty for sessions and totals.
    operators::TimeWindow window;
    operators::Grouping grouping;
  };
  std::optional<Windows> windows;
  std::optional<std::pair<std::size_t, operators::PatternSpec>> pattern;

  // Empty if every datagram has to come up whole.
  std::optional<offload::Action> action;
  offload::Window window;
  std::optional<offload::Clock> clock;
  std::uint16_t datagram_bytes = 0;

  // For a detector of windows: how each of the grouping's aggregates is read from a Summary.
  struct Reading {
    enum class Kind { Value, Mean, Rows, FirstArrival };
    Kind kind = Kind::Value;
    std::size_t aggregate = 0;  // Of the action.
  };
  std::vector<Reading> readings;
  std::string instance_sql;  // For a splitter: a SELECT with the same aggregates.

  std::vector<std::string> notes;  // For EXPLAIN.

  // Whether it does more than filter, and so is given datagrams of its own.
  bool has_stage() const { return action && action->stage != offload::Action::Stage::Pass; }
};

// Reads `source.target` as an address, and makes the source a udp().
Result<void> make_udp(Builder& builder, const sql::Expr& call, Source& source);

// Each is called just before the operator is appended.
void note_grouping(Builder& builder, const Relation& input, std::optional<offload::Window::Kind> kind,
                   const operators::TimeWindow& window, const operators::Grouping& grouping);
void note_pattern(Builder& builder, const Relation& input, const operators::PatternSpec& spec);

struct OffloadOptions {
  std::uint32_t instances = 0;  // The rule's option; 0 if it has none.
  Span span;
  bool limits_keys = false;
};
Result<OffloadOptions> read_offload_options(Builder& builder, std::span<const sql::NamedArg> options);
// Decides for each udp() of a finished plan. Fails only if `instances` was asked for and cannot be had.
Result<void> plan_offload(Plan& plan, const OffloadOptions& options);

// The aggregates of UdpSource::instance_sql, planned. Its one source has `udp->windows`.
Result<Plan> plan_instance(std::string sql);

// Tells apart stages that cannot take over each other's state. Empty if the source has none.
std::string stage_signature(const Source& source);
// Gives each source that has a stage a topic of its own.
void make_stages_private(Plan& plan, std::string_view owner);

}  // namespace weir::plan
