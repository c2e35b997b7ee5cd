#include "dataflow/raised_alarms.h"

#include "data/encoding.h"
#include "data/json_object.h"
#include "operators/alarm/alarm.h"

namespace weir::dataflow {
namespace {

constexpr std::size_t kMaxValueBytes = 256;

std::string to_json(const std::vector<std::pair<std::string, Value>>& columns) {
  JsonObject json;
  for (const auto& [planned, value] : columns) {
    // A plan calls a topic's capture "{device}".
    const bool is_capture = planned.starts_with('{') && planned.ends_with('}');
    const std::string name = is_capture ? planned.substr(1, planned.size() - 2) : planned;
    const bool is_long = value.points() && value.as_text().size() > kMaxValueBytes;
    is_long ? json.add(name, excerpt(value.as_text(), kMaxValueBytes)) : json.add(name, value);
  }
  return json.take();
}

}  // namespace

RaisedAlarms raised_alarms(const Flow& flow) {
  RaisedAlarms alarms;
  const auto list = [&](const operators::RaisedAlarm& alarm) {
    alarms.listed.push_back(JsonObject()
                                .add("kind", alarm.silent ? "silent" : "condition")
                                .add("since", alarm.since == kNever ? Value() : Value::time(alarm.since))
                                .add_json("key", to_json(alarm.key))
                                .add_json("row", to_json(alarm.row))
                                .take());
  };
  std::size_t most = RaisedAlarms::kMostListed;
  for (const plan::Plan::Node& node : flow.plan().nodes)
    alarms.count += operators::visit_raised(*node.op, flow.plan().names, most, list);
  return alarms;
}

}  // namespace weir::dataflow
