#pragma once

#include "cli/api_client.h"

namespace weir::cli {

// Runs a statement and prints the outcome, until `stop` says otherwise.
using StatementRunner = std::function<void(std::string_view sql, bool (*stop)())>;

// Reads statements from the terminal until the user leaves.
ExitStatus run_shell(const ApiClient& client, const StatementRunner& run);

}  // namespace weir::cli
