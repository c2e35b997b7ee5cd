#pragma once

#include "plan/select_scope.h"

namespace weir::plan {

// Adds the alarm's operator, and the column `alarm`.
Result<void> plan_alarm(Builder& builder, Relation& relation, const sql::Alarm& alarm, SelectScope& scope);

}  // namespace weir::plan
