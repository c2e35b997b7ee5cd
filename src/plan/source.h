#pragma once

#include <optional>
#include <tuple>

#include "data/time_text.h"
#include "format/decoder.h"
#include "operators/join/table.h"

namespace weir::plan {

// Where one of a source's columns comes from.
struct SourceColumn {
  enum class Kind { Field, TopicLevel, Topic, Arrival, EventTime, TableValue };
  Kind kind = Kind::Field;
  format::Field field;
  std::size_t index = 0;  // Of the topic level or table value.
  std::string name;       // Tells the source's columns apart.
  ColumnId id = 0;

  // Equal for columns that hold the same values.
  using Key = std::tuple<Kind, format::Field::Kind, std::size_t, std::string>;
  Key key() const { return {kind, field.kind, index, name}; }
};

struct TimeRules {
  TimeSpelling spelling;
  Micros lateness = 0;
  std::optional<Micros> ahead;
  bool advances_when_idle = true;
};

struct UdpSource;

// A place where rows enter a plan.
struct Source {
  enum class Kind { Topic, File, Table, OneRow };
  Kind kind = Kind::OneRow;
  std::string target;  // The topic filter, with `+` for each capture; or the path.
  std::string node;    // Of a cluster, if it is pinned to one.
  Span span;
  std::shared_ptr<const format::Settings> settings;
  std::shared_ptr<const operators::Table> table;
  std::shared_ptr<UdpSource> udp;  // If it is udp(): a Topic that datagrams arrive on.
  // The call with its options. Sources that read the same here see the same rows at the same times.
  std::string identity;

  expr::ExprPtr time;  // Null for arrival time.
  TimeRules rules;
  bool finished = false;  // A whole file: nothing in it is late.

  std::vector<SourceColumn> columns;
  expr::ExprPtr condition;          // The WHERE that follows at once; may be null.
  operators::ColumnList delivered;  // The columns that the plan reads after the condition.
  bool rejects_by_time = false;     // Something downstream depends on time.
  int read_before = 0;  // It fills a table of the plan: sources are read from the highest number down.
  operators::Operator* entry = nullptr;
};

}  // namespace weir::plan
