#include "elastic/decision.h"

namespace weir::elastic {

std::string_view name_of(Cause cause) {
  switch (cause) {
    case Cause::kHotKey: return "hot key";
    case Cause::kTooFewCores: return "too few cores";
    case Cause::kServiceTime: return "service time";
    case Cause::kElsewhere: return "elsewhere";
    case Cause::kNone: break;
  }
  return {};
}

}  // namespace weir::elastic
