#include "plan/relation.h"

#include <algorithm>

#include "base/text.h"

namespace weir::plan {
namespace {

Failure no_such_column(const std::vector<const Binding*>& bindings, const std::string& name, Span span) {
  std::vector<std::string> known;
  std::string listed;
  for (const Binding* binding : bindings) {
    for (const NamedColumn& column : binding->columns) {
      if (column.shown.spread) continue;
      known.push_back(column.shown.name);
      listed += (listed.empty() ? "the columns here are " : ", ") + column.shown.name;
    }
  }
  const std::string suggestion = suggest(name, known);
  return fail_at(span, fmt::format("there is no column '{}'", name),
                 suggestion.empty() ? listed : suggestion);
}

Result<ExprPtr> read_column(const Binding& binding, const NamedColumn& column, const Path& path, Span span) {
  if (binding.payload_is_fields && !column.starred && column.shown.name == "payload" && path.size() > 1 &&
      !path[1].index) {
    return binding.open({path.begin() + 1, path.end()}, span, false);
  }
  return follow(column.value(), path, 1);
}

Result<ExprPtr> resolve_in(const Binding& binding, const Path& path, Span span) {
  if (binding.event_time && names_match(path[0], "event_time")) return follow(binding.event_time(), path, 1);
  if (const NamedColumn* column = binding.find(path[0])) return read_column(binding, *column, path, span);
  if (binding.open) return binding.open(path, span, false);
  return no_such_column({&binding}, path[0].name, span);
}

}  // namespace

LazyExpr lazy(ExprPtr value) {
  return [value = std::move(value)] { return value; };
}

bool names_match(const PathStep& step, std::string_view name) {
  return !step.index && (step.exact ? step.name == name : equals_ignoring_case(step.name, name));
}

Result<ExprPtr> follow(ExprPtr value, const Path& path, std::size_t from) {
  for (; from < path.size(); ++from) value = WEIR_TRY(expr::member(value, path[from]));
  return value;
}

std::string spell(const Path& path) {
  std::string text;
  for (const PathStep& step : path) {
    if (step.index) {
      text += fmt::format("[{}]", *step.index);
      continue;
    }
    if (!text.empty()) text += '.';
    if (!step.exact) {
      text += step.name;
      continue;
    }
    text += '"';
    for (const char c : step.name) text.append(c == '"' ? 2 : 1, c);
    text += '"';
  }
  return text;
}

Path path_of(const sql::Name& name) { return {{name.text, name.quoted, std::nullopt}}; }

const NamedColumn* Binding::find(const PathStep& name) const {
  const NamedColumn* loose = nullptr;
  for (const NamedColumn& column : columns) {
    if (column.shown.spread) continue;
    if (column.shown.name == name.name) return &column;
    if (!loose && !(name.exact && open) && equals_ignoring_case(column.shown.name, name.name))
      loose = &column;
  }
  return loose;
}

Binding materialise(const Binding& binding, const Materialiser& into) {
  const auto behind = [&](const LazyExpr& value) -> LazyExpr {
    return [value, into] { return into(value()); };
  };
  Binding result = binding;
  for (NamedColumn& column : result.columns) column.value = behind(column.value);
  if (binding.event_time) result.event_time = behind(binding.event_time);
  if (binding.open) {
    result.open = [open = binding.open, into](const Path& path, Span span, bool optional) {
      return open(path, span, optional).map(into);
    };
  }
  return result;
}

const Binding* Relation::find_binding(std::string_view alias) const {
  for (const Binding& binding : bindings) {
    if (!binding.alias.empty() && equals_ignoring_case(binding.alias, alias)) return &binding;
  }
  return nullptr;
}

Result<ExprPtr> Relation::find_listed(const Path& path, Span span) const {
  if (const Binding* binding = path.size() > 1 && !path[1].index ? find_binding(path[0].name) : nullptr) {
    return resolve_in(*binding, {path.begin() + 1, path.end()}, span);
  }
  if (event_time && names_match(path[0], "event_time")) return follow(event_time(), path, 1);
  for (const auto& [name, left] : merged) {
    if (!names_match(path[0], name)) continue;
    return Relation{.bindings = {bindings.begin(), bindings.begin() + static_cast<std::ptrdiff_t>(left)}}
        .resolve(path, span);
  }
  const Binding* owner = nullptr;
  for (const Binding& binding : bindings) {
    if (!binding.find(path[0])) continue;
    // What an ALARM or unnest adds has no alias, and hides an earlier column of its name.
    if (owner && !binding.alias.empty()) {
      return fail_at(span, fmt::format("both sides of the join have a column '{}'", path[0].name),
                     fmt::format("say which, as in {}.{}", binding.alias, path[0].name));
    }
    owner = &binding;
  }
  if (!owner) return nullptr;
  return read_column(*owner, *owner->find(path[0]), path, span);
}

bool Relation::is_open() const {
  return std::any_of(bindings.begin(), bindings.end(),
                     [](const Binding& binding) { return bool(binding.open); });
}

Result<ExprPtr> Relation::open(const Path& path, Span span, bool optional) const {
  std::vector<const Binding*> candidates, all;
  for (const Binding& binding : bindings) {
    all.push_back(&binding);
    if (binding.open) candidates.push_back(&binding);
  }
  if (candidates.empty()) return no_such_column(all, path[0].name, span);
  ExprPtr value;
  for (const Binding* binding : candidates) {
    const ExprPtr field = WEIR_TRY(binding->open(path, span, optional || candidates.size() > 1));
    value = value ? WEIR_TRY(expr::call("first_present", {value, field}, span)) : field;
  }
  return value;
}

Result<ExprPtr> Relation::resolve(const Path& path, Span span) const {
  const ExprPtr listed = WEIR_TRY(find_listed(path, span));
  if (listed) return listed;
  return open(path, span, false);
}

void Relation::set_time(ColumnId column) {
  time = column;
  event_time = lazy(expr::column(column));
  if (bindings.size() == 1) bindings.front().event_time = event_time;
  arrival = nullptr;
  tie.reset();
}

}  // namespace weir::plan
