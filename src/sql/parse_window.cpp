#include <algorithm>

#include "base/text.h"
#include "sql/grammar.h"

namespace weir::sql {
namespace {
constexpr std::size_t kMaxNamedWindows = 256;
}

void Grammar::over(const Node& call) {
  Name base;
  if (in_.at("(")) {
    call->over = window_body(base);
  } else {
    call->over.emplace();
    base = in_.name("'(' or a window's name");
  }
  if (!base.text.empty()) windows_.uses.push_back({call, std::move(base)});
}

Over Grammar::window_body(Name& base) {
  Over over;
  in_.expect("(");
  if (in_.at_name() && in_.at_any({")", "ORDER BY", "ROWS", "RANGE"}, 1)) base = in_.name("a window's name");
  if (in_.begin("PARTITION BY")) over.partition_by = expressions();
  over.order_by = order_by();
  in_.refuse("GROUPS", "use ROWS or RANGE");
  over.range = in_.accept("RANGE");
  if (over.range || in_.accept("ROWS")) frame(over);
  in_.refuse("EXCLUDE");
  in_.expect(")");
  return over;
}

void Grammar::frame(Over& over) {
  const Span start = in_.here();
  const auto refuse_end = [&] {
    in_.fail(in_.since(start), "a frame must end at the current row",
             "a stream has no FOLLOWING rows yet: write BETWEEN n PRECEDING AND CURRENT ROW");
  };
  const bool between = in_.accept("BETWEEN");
  if (in_.accept("CURRENT ROW")) {
    over.preceding = literal(over.range ? Value::interval(0) : Value::integer(0), start);
  } else {
    if (!in_.accept("UNBOUNDED")) over.preceding = expression();
    if (in_.accept("FOLLOWING")) return refuse_end();
    in_.expect("PRECEDING");
  }
  if (!between) return;
  in_.expect("AND");
  if (in_.accept("CURRENT")) return in_.expect("ROW");
  expression();
  if (in_.accept("FOLLOWING") || in_.accept("PRECEDING")) return refuse_end();
  in_.fail(in_.since(start), "expected CURRENT ROW after AND");
}

void Grammar::window_clause() {
  const std::size_t uses = windows_.uses.size();
  do {
    Name name = in_.name("a window's name"), base;
    in_.expect("AS");
    Over over = window_body(base);
    if (!base.text.empty()) inherit(over, base);
    if (windows_.uses.size() > uses)
      in_.fail(name.span, "a WINDOW cannot contain a call over a named window");
    if (windows_.defined.size() == kMaxNamedWindows)
      in_.fail(name.span, fmt::format("more than {} named windows", kMaxNamedWindows));
    windows_.defined.emplace_back(std::move(name), std::move(over));
  } while (in_.more_items());
}

void Grammar::inherit(Over& over, const Name& base) {
  const auto found = std::ranges::find_if(windows_.defined, [&](const auto& window) {
    return equals_ignoring_case(window.first.text, base.text);
  });
  if (found == windows_.defined.end()) {
    std::vector<std::string> known;
    for (const auto& window : windows_.defined) known.push_back(window.first.text);
    return in_.fail(base.span, fmt::format("there is no WINDOW named '{}'", base.text),
                    suggest(base.text, known));
  }
  over.partition_by = found->second.partition_by;
  if (over.order_by.empty()) over.order_by = found->second.order_by;
  if (over.preceding || over.range) return;
  over.range = found->second.range;
  over.preceding = found->second.preceding;
}

void Grammar::substitute_windows() {
  for (const WindowUse& use : windows_.uses)
    if (!in_.error()) inherit(*use.call->over, use.window);
  windows_.uses.clear();
}

}  // namespace weir::sql
