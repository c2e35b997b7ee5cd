#include "connectors/sink_kind.h"

#include "base/text.h"
#include "plan/arguments.h"

namespace weir::connectors {

Failure option_needs(const format::Option& option, std::string_view what) {
  return fail_at(option.span, fmt::format("{} needs {}", option.name, what));
}

Failure unknown_option(const format::Option& option, std::string_view sink,
                       const std::vector<std::string>& known) {
  return fail_at(option.span, fmt::format("{}() has no option '{}'", sink, option.name),
                 suggest(option.name, known));
}

Result<Micros> option_duration(const format::Option& option) {
  const std::optional<Micros> duration = plan::as_duration(option.value.get());
  if (!duration || *duration <= 0) return option_needs(option, "a duration such as '30s' or '1d'");
  return *duration;
}

}  // namespace weir::connectors
