#include "expr/scalar.h"

#include "expr/calendar.h"

namespace weir::expr::detail {

Value result(Time value, Evaluation& evaluation) {
  return in_calendar(value.micros) ? Value::time(value.micros) : evaluation.unusable();
}

}  // namespace weir::expr::detail
