#pragma once

#include "connectors/outbox.h"
#include "dataflow/flow.h"
#include "server/allow.h"

namespace weir::server {

// What a server will run. SQL that is not `trusted`, because it came through the API, is held to [allow].
Result<void> check_plan(const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted,
                        const AllowList& allow, const connectors::Outbox& outbox);

}  // namespace weir::server
