#include "cli/report.h"

#include "base/text.h"
#include "cli/row_printer.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"

namespace weir::cli {

Result<Value> Report::fetch(const ApiClient& client, const std::string& path) {
  const ApiResponse response = WEIR_TRY(client.request("GET", "/api/v1/" + path));
  if (!response.ok()) return Failure(response.error());
  const std::optional<Value> json = parse_json(arena_.copy(trim(response.body)), arena_);
  if (!json) return fail("the server's answer is not JSON");
  return *json;
}

void Report::table(std::string_view title, Value list, std::initializer_list<std::string_view> columns) {
  constexpr std::size_t kMostRows = 200;
  const std::vector<Value> rows = items(list);
  if (rows.empty()) return;
  fmt::print("{}{}\n", std::exchange(gap_, "\n"), title);
  std::fflush(stdout);
  RowPrinter printer(format::RowStyle::Table);
  for (std::size_t i = 0; i < std::min(rows.size(), kMostRows); ++i) {
    JsonObject row;
    for (const std::string_view column : columns)
      row.add(column.substr(column.find('.') + 1), get(rows[i], column));
    printer.add_object(row.take());
  }
  if (printer.flush() && rows.size() > kMostRows)
    fmt::print("and {} more; --json lists them all\n", rows.size() - kMostRows);
}

Value Report::get(Value object, std::string_view path) {
  if (path.empty()) return object;
  const std::size_t dot = std::min(path.find('.'), path.size());
  return get(json_step(object, {std::string(path.substr(0, dot))}, arena_),
             path.substr(std::min(dot + 1, path.size())));
}

std::string Report::text(Value object, std::string_view path) {
  std::string printable;
  append_printable(printable, to_text(get(object, path), arena_));
  return printable;
}

std::vector<Value> Report::items(Value list) {
  std::vector<JsonMember> members;
  append_members(members, list, arena_);
  std::vector<Value> values;
  for (const JsonMember& member : members) values.push_back(member.value);
  return values;
}

}  // namespace weir::cli
