#pragma once

#include <initializer_list>

#include "cli/api_client.h"
#include "data/arena.h"
#include "data/value.h"

namespace weir::cli {

// Prints the server's JSON for a person. A path is a member, or a member's member as "a.b".
class Report {
 public:
  // `path` follows "/api/v1/".
  Result<Value> fetch(const ApiClient& client, const std::string& path);
  // Each column is a path. An empty list prints nothing.
  void table(std::string_view title, Value list, std::initializer_list<std::string_view> columns);

  Value get(Value object, std::string_view path);
  std::string text(Value object, std::string_view path);
  std::vector<Value> items(Value list);

 protected:
  Arena arena_;
  std::string_view gap_;
};

}  // namespace weir::cli
