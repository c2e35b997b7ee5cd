#include "connectors/sink_options.h"

#include <fmt/format.h>

#include <optional>

#include "base/text.h"
#include "plan/sink.h"

namespace weir::connectors {

Result<SinkOptions> read_sink_options(const plan::Sink& sink) {
  std::optional<Result<SinkOptions>> found;
  std::vector<std::string> names = {"topic"};
  for_each_sink_kind([&]<typename Kind>(const Kind&) {
    names.emplace_back(Kind::kName);
    if (Kind::kName == sink.name)
      found = [&]() -> Result<SinkOptions> { return SinkOptions(WEIR_TRY(Kind::read(sink))); }();
  });
  if (found) return std::move(*found);
  const std::string hint = suggest(sink.name, names);
  return fail_at(sink.span, fmt::format("there is no sink {}()", sink.name),
                 hint.empty() ? fmt::format("rows go to {}()", fmt::join(names, "(), ")) : hint);
}

}  // namespace weir::connectors
