// A list is a JSON array. As in DuckDB these functions count from 1; only subscripts count from 0.
#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "data/json_cursor.h"
#include "expr/json_builder.h"
#include "expr/scalar.h"
#include "expr/utf8.h"

namespace weir::expr {
namespace {

using Items = std::span<Value>;

constexpr std::uint64_t kMaxRangeItems = 65'536;

Items items_of(List list, Arena& arena) {
  const std::size_t count = count_items(list);
  Value* items = arena.allocate<Value>(count);
  JsonCursor item(list.as_text());
  for (Value* next = items; item.next();) *next++ = item.value(arena);
  return {items, count};
}

Items without_nulls(Items items) {
  return {items.begin(), std::ranges::remove_if(items, &Value::is_null).begin()};
}

Items sorted_values(List list, Arena& arena) {
  const Items items = without_nulls(items_of(list, arena));
  std::ranges::sort(items, sorts_before);
  return items;
}

Value make_list(Evaluation& evaluation, Rest items) {
  JsonBuilder list = JsonBuilder::array(evaluation);
  for (const Value item : items) list.add(item);
  return list.finish();
}

std::int64_t length(Evaluation& evaluation, Value value) {
  if (value.is(Type::Json)) return count_items(value);
  return value.is(Type::Bytes) ? std::ssize(value.as_text())
                               : count_characters(to_text(value, evaluation.arena()));
}

Value position(Evaluation& evaluation, List list, Value wanted) {
  std::int64_t number = 1;
  for (JsonCursor item(list.as_text()); item.next(); ++number)
    if (compare(item.value(evaluation.arena()), wanted) == 0) return Value::integer(number);
  return {};
}

// An item of a list, a key of an object, or a part of text.
bool contains(Evaluation& evaluation, Value whole, Value part) {
  if (is_array(whole)) return !position(evaluation, {whole}, part).is_null();
  Blob text, needle;
  read(whole, evaluation.arena(), text);
  read(part, evaluation.arena(), needle);
  if (is_object(whole))
    return !json_step(whole, {std::string(needle), true}, evaluation.arena()).is_missing();
  return find_text(text, needle) != std::string_view::npos;
}

template <bool kAll>
bool has(Evaluation& evaluation, List list, List wanted) {
  const Items sorted = sorted_values(list, evaluation.arena());
  const Items items = without_nulls(items_of(wanted, evaluation.arena()));
  const auto is_there = [&](Value item) { return std::ranges::binary_search(sorted, item, sorts_before); };
  return kAll ? std::ranges::all_of(items, is_there) : std::ranges::any_of(items, is_there);
}

Value extract(Evaluation& evaluation, List list, std::int64_t number) {
  return number == 0 ? Value()
                     : json_step(list, {.index = number > 0 ? number - 1 : number}, evaluation.arena());
}

Value slice(Evaluation& evaluation, List list, std::int64_t first, std::int64_t last) {
  const Items items = items_of(list, evaluation.arena());
  const std::int64_t size = std::ssize(items);
  const std::int64_t from = std::clamp<std::int64_t>(first < 0 ? size + first : first - 1, 0, size);
  const std::int64_t to = std::clamp(last < 0 ? size + last + 1 : last, from, size);
  return make_list(evaluation, items.subspan(from, to - from));
}

struct Direction {
  static Result<Direction> compile(std::string_view word, const Expr&) {
    if (!equals_ignoring_case(word, "asc") && !equals_ignoring_case(word, "desc"))
      return fail("the order is 'ASC' or 'DESC'");
    return Direction{equals_ignoring_case(word, "desc")};
  }
  bool descending;
};

// NULLs go last either way.
Value sort(Evaluation& evaluation, List list, const Direction& direction) {
  const Items items = items_of(list, evaluation.arena());
  std::ranges::sort(items, sorts_before);
  if (direction.descending) std::reverse(items.begin(), std::ranges::find_if(items, &Value::is_null));
  return make_list(evaluation, items);
}

Result<ExprPtr> ascend_by_default(std::vector<ExprPtr>& args) {
  if (args.size() == 1) args.push_back(constant(Value::text("asc")));
  return nullptr;
}

Value reverse(Evaluation& evaluation, List list) {
  const Items items = items_of(list, evaluation.arena());
  std::ranges::reverse(items);
  return make_list(evaluation, items);
}

Items distinct_values(List list, Arena& arena) {
  const Items items = sorted_values(list, arena);
  return {items.begin(),
          std::ranges::unique(items, [](Value a, Value b) { return order(a, b) == 0; }).begin()};
}

Value concatenate(Evaluation& evaluation, Rest lists) {
  JsonBuilder out = JsonBuilder::array(evaluation);
  for (const Value value : lists) {
    List list;
    if (value.is_null()) continue;
    if (!read(value, evaluation.arena(), list)) return evaluation.unusable();
    for (JsonCursor item(list.as_text()); item.next() && out.has_room();) out.next() += item.token();
  }
  return out.finish();
}

Value add_item(Evaluation& evaluation, Value list, Value item, bool at_end) {
  const Value single = make_list(evaluation, {&item, 1});
  const Value lists[] = {at_end ? list : single, at_end ? single : list};
  return single.is_null() ? single : concatenate(evaluation, lists);
}

// An integer if every item is one and the sum fits.
template <bool kAverage>
Value total(Evaluation& evaluation, List list) {
  const Items items = without_nulls(items_of(list, evaluation.arena()));
  if (items.empty()) return {};
  std::int64_t whole = 0;
  double real = 0;
  bool exact = !kAverage;
  for (const Value item : items) {
    const Value number = to_number(item);
    if (number.is_null()) return evaluation.unusable();
    exact = exact && number.is(Type::Int) && !__builtin_add_overflow(whole, number.as_int(), &whole);
    real += number.as_number();
  }
  return exact ? Value::integer(whole)
               : detail::result(kAverage ? real / static_cast<double>(items.size()) : real, evaluation);
}

template <bool kGreatest>
Value extreme(Evaluation& evaluation, List list) {
  const Items items = without_nulls(items_of(list, evaluation.arena()));
  if (items.empty()) return {};
  return kGreatest ? std::ranges::max(items, sorts_before) : std::ranges::min(items, sorts_before);
}

Value median(Evaluation& evaluation, List list) {
  const Items items = sorted_values(list, evaluation.arena());
  if (items.empty()) return {};
  if (!items.front().is_number() || !items.back().is_number()) return evaluation.unusable();
  return Value::real(
      std::midpoint(items[(items.size() - 1) / 2].as_number(), items[items.size() / 2].as_number()));
}

Value join(Evaluation& evaluation, List list, std::string_view separator) {
  std::string& out = Evaluation::buffer();
  const Items items = without_nulls(items_of(list, evaluation.arena()));
  for (const Value& item : items)
    if (evaluation.fits(out.size())) append_text(&item == items.data() ? out : out += separator, item);
  return evaluation.text(out);
}

template <bool kIncludesEnd>
Value range(Evaluation& evaluation, std::int64_t first, std::optional<std::int64_t> second,
            std::optional<std::int64_t> stride) {
  const std::int64_t end = second.value_or(first), step = stride.value_or(1);
  JsonBuilder list = JsonBuilder::array(evaluation);
  std::uint64_t count = 0;
  for (std::int64_t next = second ? first : 0;
       step != 0 && (next == end ? kIncludesEnd : (next < end) == (step > 0));) {
    if (++count > kMaxRangeItems || !list.has_room()) return evaluation.unusable();
    list.add(Value::integer(next));
    if (__builtin_add_overflow(next, step, &next)) break;
  }
  return list.finish();
}

}  // namespace

void add_list_functions(Library& library) {
  library.add<make_list>("list_value list_pack json_array");
  library.add<length>("len length char_length character_length array_length cardinality");
  library.add<contains>("contains");
  library.add("list_contains list_has array_contains array_has",
              [](Evaluation& evaluation, List list, Value item) {
                return !position(evaluation, list, item).is_null();
              });
  library.add<position>("list_position list_indexof array_position");
  library.add<has<true>>("list_has_all");
  library.add<has<false>>("list_has_any");
  library.add<extract>("list_extract list_element array_extract");
  library.add("list_first", [](Evaluation& evaluation, List list) { return extract(evaluation, list, 1); });
  library.add("list_last", [](Evaluation& evaluation, List list) { return extract(evaluation, list, -1); });
  library.add<slice>("list_slice array_slice");
  Function list_sort = scalar<sort>();
  list_sort.min_args = 1;
  list_sort.expand = ascend_by_default;
  library.define("list_sort array_sort", list_sort);
  library.add("list_reverse_sort",
              [](Evaluation& evaluation, List list) { return sort(evaluation, list, {true}); });
  library.add<reverse>("list_reverse array_reverse");
  library.add("list_distinct array_distinct", [](Evaluation& evaluation, List list) {
    return make_list(evaluation, distinct_values(list, evaluation.arena()));
  });
  library.add("list_unique", [](Evaluation& evaluation, List list) {
    return std::ssize(distinct_values(list, evaluation.arena()));
  });
  library.add<concatenate>("list_concat list_cat array_concat array_cat");
  library.add("list_append array_append", [](Evaluation& evaluation, Nullable list, Nullable item) {
    return add_item(evaluation, list, item, true);
  });
  library.add("list_prepend array_prepend", [](Evaluation& evaluation, Nullable item, Nullable list) {
    return add_item(evaluation, list, item, false);
  });
  library.add("flatten", [](Evaluation& evaluation, List lists) {
    return concatenate(evaluation, items_of(lists, evaluation.arena()));
  });
  library.add("list_count", [](Evaluation& evaluation, List list) {
    return std::ssize(without_nulls(items_of(list, evaluation.arena())));
  });
  library.add<total<false>>("list_sum");
  library.add<total<true>>("list_avg");
  library.add<extreme<false>>("list_min");
  library.add<extreme<true>>("list_max");
  library.add<median>("list_median");
  library.add<join>("array_to_string");
  library.add<range<false>>("range", kGeneratingCost);
  library.add<range<true>>("generate_series", kGeneratingCost);
}

}  // namespace weir::expr
