#pragma once

#include <span>

#include "plan/builder.h"

// The constants that sources, sinks, windows and the like are given.
namespace weir::plan {

Result<OwnedValue> constant_of(Builder& builder, const sql::Expr& syntax);
Result<std::string> text_of(Builder& builder, const sql::Expr& syntax);
Result<bool> flag_of(Builder& builder, const sql::Expr& syntax);
Result<std::uint64_t> count_of(Builder& builder, const sql::Expr& syntax, std::uint64_t least,
                               std::uint64_t most);
Result<Micros> duration_of(Builder& builder, const sql::Expr& syntax, Micros least);
Result<Zone> zone_of(Builder& builder, const sql::Expr& syntax);
// The index of the choice that the text names.
Result<std::size_t> choice_of(Builder& builder, const sql::Expr& syntax,
                              std::initializer_list<std::string_view> choices);
std::optional<Micros> as_duration(Value value);

// Refuses an option that is unknown or given twice.
Result<void> check_options(std::string_view owner, std::span<const sql::NamedArg> given,
                           std::vector<std::string> known);
const sql::Expr* find_option(std::span<const sql::NamedArg> given, std::string_view name);

// Splits "a/{b}/c" into the text around the braces and the names in them.
struct Template {
  std::vector<std::string> literals;
  std::vector<std::string> names;
};
Result<Template> parse_template(std::string_view text, Span span);

}  // namespace weir::plan
