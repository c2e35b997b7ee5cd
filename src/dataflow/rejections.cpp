#include "dataflow/rejections.h"

#include "data/json_object.h"

namespace weir::dataflow {

std::string_view name_of(Verdict reason) {
  constexpr std::string_view kNames[] = {"on time", "unparsable", "late", "future"};
  return kNames[static_cast<std::size_t>(reason)];
}

std::string Rejection::to_json() const {
  return JsonObject()
      .add("reason", name_of(reason))
      .add("detail", detail)
      .add("source", origin)
      .add("payload", text)
      .add("arrival", Value::time(arrival))
      .take();
}

void Rejected::add(const Rejection& rejection) {
  if (++count <= kSamples) first.push_back(rejection);
  if (recent.size() == kSamples) recent.erase(recent.begin());
  recent.push_back(rejection);
}

}  // namespace weir::dataflow
