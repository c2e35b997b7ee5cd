#pragma once

#include "format/binary_layout.h"
#include "offload/plan.h"
#include "plan/plan.h"

namespace weir::plan {

// How the data path reads a field: a float or a scaled number as the integer that its bits spell.
offload::Field raw_field(const format::BinaryField& field);

// Restates expressions over a binary source in the data path's terms. An error says why it cannot be done.
class DatagramFields {
 public:
  DatagramFields(const Plan& plan, const Source& source, const format::BinaryLayout& layout)
      : plan_(plan), source_(source), layout_(layout) {}

  // Null unless the expression is just one of the layout's fields.
  const format::BinaryField* find(const expr::Expr& value) const;
  Result<offload::Field> integer(const expr::ExprPtr& value) const;
  // Adds the comparisons that it needs to the action, unless it fails.
  Result<offload::Condition> condition(const expr::ExprPtr& value, offload::Action& action) const;

 private:
  using Term = std::vector<offload::Comparison>;  // At most one for each field.
  using Terms = std::vector<Term>;
  Result<Terms> terms_of(const expr::ExprPtr& value, bool negated) const;
  Result<Terms> terms_of_comparison(const expr::ExprPtr& value, bool negated) const;

  const Plan& plan_;
  const Source& source_;
  const format::BinaryLayout& layout_;
};

// The OR of the actions' filters, as a Pass action. Empty if that is more than one action can hold.
std::optional<offload::Action> any_filter_of(std::span<const offload::Action* const> actions);

}  // namespace weir::plan
