#pragma once

#include "connectors/outbox.h"
#include "dataflow/flow.h"
#include "server/allow.h"
#include "server/options.h"

namespace weir::server {

// What a server will run. SQL that is not `trusted`, because it came through the API, is held to [allow].
Result<void> check_plan(const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted,
                        const AllowList& allow, const connectors::Outbox& outbox);

// Where one row is about to go. [allow] may have changed since its rule was made, and a path's columns may
// lead through a symbolic link.
Result<void> check_row_target(const plan::Sink& sink, std::string_view target, const AllowList& allow);

// [allow], less the files that the server itself is set up from.
std::shared_ptr<const AllowList> make_allow_list(const Setup& setup);

}  // namespace weir::server
