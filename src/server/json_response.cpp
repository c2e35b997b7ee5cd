#include "server/json_response.h"

#include "data/json_object.h"

namespace weir::server {

net::HttpResponse json_response(std::string json, int status) {
  return {status, "application/json", std::move(json) + '\n', {}};
}

net::HttpResponse error_response(int status, const Error& error) {
  return {status, "application/json", error_line(error), {}};
}

std::string error_line(const Error& error) {
  return JsonObject()
             .add("error", error.hint.empty() ? error.message : error.message + "\n  " + error.hint)
             .add("failed", true)  // Tells it from a row with a column named error.
             .take() +
         '\n';
}

}  // namespace weir::server
