#pragma once

#include <string>

#include "net/http_server.h"

namespace weir::server {

inline const std::string kJsonLines = "application/x-ndjson";
net::HttpResponse json_response(std::string json, int status = 200);
net::HttpResponse error_response(int status, const Error& error);
// {"error": ...} on a line.
std::string error_line(const Error& error);

}  // namespace weir::server
