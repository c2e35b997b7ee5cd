#pragma once

#include "mesh/jetstream.h"

namespace weir::mesh {

// Letters, digits, '-' and '_', joined by '.'. A filter's tokens may also be '*', and its last '>'.
bool is_name(std::string_view text, bool filter = false);

// `reach` gives the site's JetStream at each call.
std::unique_ptr<Log> make_log(const LogAddress& address, std::function<Result<JetStream*>()> reach);
Result<std::vector<std::string>> list_logs(JetStream& jetstream);

}  // namespace weir::mesh
