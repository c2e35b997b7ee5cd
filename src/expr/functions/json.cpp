#include <algorithm>

#include "data/encoding.h"
#include "data/json_cursor.h"
#include "expr/json_builder.h"
#include "expr/scalar.h"
#include "expr/utf8.h"

namespace weir::expr {
namespace {

using Text = std::string_view;

std::optional<std::int64_t> read_index(Text text) {
  const Value number = parse_number(text.starts_with("#-") ? text.substr(1) : text);
  return number.is(Type::Int) ? std::optional(number.as_int()) : std::nullopt;
}

// '$.a."b c"[0][*]', '/a/b/0', one key, or one index.
struct JsonPath {
  // A step with both a name and an index takes whichever suits the value.
  struct Step {
    std::optional<PathStep> by_name, by_index;
    bool is_wildcard() const { return !by_name && !by_index; }
  };

  static Result<JsonPath> compile(Text text, const Expr&) {
    JsonPath path;
    if (text.starts_with('$')) {
      for (Text rest = text.substr(1); !rest.empty();)
        if (!path.take_step(rest)) return fail("bad JSON path '{}': write it like '$.a.b[0]'", excerpt(text));
    } else if (text.starts_with('/')) {
      for (std::size_t end = 0; !text.empty(); text.remove_prefix(end)) {
        end = std::min(text.find('/', 1), text.size());
        path.add_either(text.substr(1, end - 1));
      }
    } else {
      path.add_either(text);
    }
    if (std::ssize(path.steps) > kMaxJsonDepth)
      return fail("a JSON path has at most {} steps", kMaxJsonDepth);
    return path;
  }

  void add_either(Text key) {
    steps.push_back({.by_name = PathStep{std::string(key), true}});
    if (const auto index = read_index(key)) steps.back().by_index = PathStep{.index = index};
  }

  bool take_step(Text& rest) {
    const bool quoted = rest.starts_with(".\""), bracketed = rest.starts_with('[');
    if (!bracketed && !rest.starts_with('.')) return false;
    rest.remove_prefix(quoted ? 2 : 1);
    const Text key = rest.substr(0, rest.find_first_of(quoted ? "\"" : bracketed ? "]" : ".["));
    const std::size_t taken = key.size() + (quoted || bracketed ? 1 : 0);
    if (key.empty() || taken > rest.size()) return false;
    rest.remove_prefix(taken);
    Step& step = steps.emplace_back();
    if (key == "*" && !quoted)
      many = true;
    else if (bracketed)
      step.by_index = PathStep{.index = read_index(key)};
    else
      step.by_name = PathStep{std::string(key), true};
    return !step.by_index || step.by_index->index;
  }

  template <typename Visit>
  void find(Value value, Arena& arena, Visit& visit, std::size_t depth = 0) const {
    if (value.is_missing()) return;
    if (depth == steps.size()) return visit(value);
    if (!value.is(Type::Json)) return;
    if (steps[depth].is_wildcard()) {
      for (JsonCursor item(value.as_text()); item.next();) find(item.value(arena), arena, visit, depth + 1);
    } else if (const auto& step = is_array(value) ? steps[depth].by_index : steps[depth].by_name) {
      find(json_step(value, *step, arena), arena, visit, depth + 1);
    }
  }

  std::vector<Step> steps;
  bool many = false;
};

template <bool kAsText>
Value extract(Evaluation& evaluation, Document document, const JsonPath& path) {
  Value found = Value::missing();
  JsonBuilder all = JsonBuilder::array(evaluation);
  auto visit = [&](Value value) {
    found = kAsText && !value.is_null() ? Value::text(to_text(value, evaluation.arena())) : value;
    if (path.many) all.add(found);
  };
  path.find(document, evaluation.arena(), visit);
  return path.many ? all.finish() : found;
}

Value field(Evaluation& evaluation, Value container, Text name, bool exact) {
  thread_local PathStep step;
  step.name = name;
  step.exact = exact;
  return json_step(container, step, evaluation.arena());
}

// Counts from 0, and from the end if negative.
Value subscript(Evaluation& evaluation, Nullable container, Value key) {
  if (container.is_null()) return container;
  if (is_object(container)) return field(evaluation, container, to_text(key, evaluation.arena()), true);
  std::int64_t index = 0;
  if (!container.points() || !read(key, evaluation.arena(), index)) return Value::missing();
  if (is_array(container)) return json_step(container, {.index = index}, evaluation.arena());
  const Text text = container.as_text();
  const std::int64_t size = container.is(Type::Bytes) ? std::ssize(text) : count_characters(text);
  if (index < 0) index += size;
  if (index < 0 || index >= size) return Value::missing();
  if (container.is(Type::Bytes)) return Value::integer(static_cast<unsigned char>(text[index]));
  return Value::text(first_characters(skip_characters(text, index), 1));
}

Value make_object(Evaluation& evaluation, Rest names_and_values) {
  JsonBuilder object = JsonBuilder::object(evaluation);
  for (std::size_t i = 0; i < names_and_values.size(); i += 2) {
    if (names_and_values[i].is_null()) return evaluation.unusable();
    object.add(to_text(names_and_values[i], evaluation.arena()), names_and_values[i + 1]);
  }
  return object.finish();
}

Result<ExprPtr> check_pairs(std::vector<ExprPtr>& args) {
  if (args.size() % 2 != 0) return fail("an object needs a value for each key");
  return nullptr;
}

// An array or object stays one, so it is not quoted again on output.
Value to_json(Evaluation& evaluation, Value value) {
  if (value.is(Type::Json)) return value;
  std::string& out = Evaluation::buffer();
  append_json(out, value);
  return evaluation.text(out);
}

Value keys(Evaluation& evaluation, Document object) {
  JsonBuilder all = JsonBuilder::array(evaluation);
  if (is_object(object))
    for (JsonCursor item(object.as_text()); item.next();) all.add(Value::text(item.name(evaluation.arena())));
  return all.finish();
}

// An array's keys are its indexes.
template <bool kWithKeys>
Value members(Evaluation& evaluation, Document container) {
  if (!container.is(Type::Json)) return evaluation.unusable();
  JsonBuilder all = JsonBuilder::array(evaluation);
  std::int64_t index = 0;
  for (JsonCursor item(container.as_text()); item.next() && all.has_room(); ++index) {
    std::string& out = all.next();
    if (kWithKeys) {
      append_json(out += "{\"key\":",
                  is_array(container) ? Value::integer(index) : Value::text(item.name(evaluation.arena())));
      out += ",\"value\":";
    }
    out.append(item.token()).append(kWithKeys ? "}" : "");
  }
  return all.finish();
}

std::int64_t array_length(Document array) { return is_array(array) ? count_items(array) : 0; }

Text type_of(Document value) {
  if (value.is(Type::Json)) return is_array(value) ? "ARRAY" : "OBJECT";
  if (value.is(Type::Int)) return value.as_int() < 0 ? "BIGINT" : "UBIGINT";
  return value.is_null()         ? "NULL"
         : value.is(Type::Bool)  ? "BOOLEAN"
         : value.is(Type::Float) ? "DOUBLE"
                                 : "VARCHAR";
}

// f(json, path) is f(json_extract(json, path)).
template <auto kFunction>
void add_with_optional_path(Library& library, Text names) {
  Function function = scalar<kFunction>();
  function.max_args = 2;
  function.expand = [](std::vector<ExprPtr>& args) -> Result<ExprPtr> {
    if (args.size() == 1) return nullptr;
    const ExprPtr part = WEIR_TRY(call("json_extract", args));
    args = {WEIR_TRY(call("to_json", {part}))};
    return nullptr;
  };
  library.define(names, function);
}

// RFC 7386.
void append_merged(std::string& out, Value target, Value patch, Arena& arena, int depth) {
  if (!is_object(patch) || depth > kMaxJsonDepth) return append_json(out, patch);
  std::vector<JsonMember> old, changes;
  if (is_object(target)) append_members(old, target, arena);
  append_members(changes, patch, arena);
  std::unordered_map<Text, Value> changed;
  for (const JsonMember& change : changes) changed.emplace(change.name, Value());
  out += '{';
  const auto begin_member = [&](Text name) {
    append_json_string(out.back() == '{' ? out : out += ',', name);
    out += ':';
  };
  for (const JsonMember& member : old) {
    if (const auto found = changed.find(member.name); found != changed.end()) {
      found->second = member.value;
      continue;
    }
    begin_member(member.name);
    append_json(out, member.value);
  }
  for (const JsonMember& change : changes) {
    if (change.value.is_null()) continue;
    begin_member(change.name);
    append_merged(out, std::exchange(changed[change.name], Value()), change.value, arena, depth + 1);
  }
  out += '}';
}

Value merge_patch(Evaluation& evaluation, Document target, Document patch) {
  if (!is_object(patch)) return patch;
  std::string& out = Evaluation::buffer();
  append_merged(out, target, patch, evaluation.arena(), 0);
  return evaluation.make(Type::Json, out);
}

}  // namespace

void add_json_functions(Library& library) {
  library.add(".", [](Evaluation& evaluation, Nullable container, Text name) {
    return field(evaluation, container, name, false);
  });
  library.add<subscript>("[]");
  library.add<extract<false>>("json_extract json_extract_path struct_extract");
  library.add<extract<true>>("json_extract_string json_extract_path_text");
  library.add("json_exists", [](Evaluation& evaluation, Document document, const JsonPath& path) {
    return !extract<false>(evaluation, document, path).is_missing();
  });
  library.add("json", [](Document document) { return Value(document); });
  library.add("json_valid", [](Evaluation& evaluation, Value value) {
    Document document;
    return read(value, evaluation.arena(), document);
  });
  library.add<to_json>("to_json json_quote");
  Function object = scalar<make_object>();
  object.expand = check_pairs;
  library.define("json_object struct_pack", object);
  add_with_optional_path<keys>(library, "json_keys map_keys");
  add_with_optional_path<array_length>(library, "json_array_length");
  add_with_optional_path<type_of>(library, "json_type");
  library.add<members<true>>("entries map_entries");
  library.add<members<false>>("map_values");
  library.add<merge_patch>("json_merge_patch");
}

}  // namespace weir::expr
