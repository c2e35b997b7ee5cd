#pragma once

#include "expr/evaluation.h"

namespace weir::expr {

// After unnest(array), each of the array's rows still has the whole of it, and a function of it would scan it
// once for each. This evaluates a call once for each run of rows that agree in all that it reads. False, with
// nothing done, if the rows do not look like that.
bool evaluate_once_per_run(const Expr& call, const Batch& batch, Context context, Rows rows, Value* out);

}  // namespace weir::expr
