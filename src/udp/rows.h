#pragma once

#include "dataflow/flow.h"
#include "offload/wire.h"

namespace weir::udp {

// Sends on the rows of Summary and Row messages, as if the flow's own GROUP BY had made them.
void emit_rows(const dataflow::Flow& flow, const plan::UdpSource& source,
               std::span<const offload::Message> messages, operators::Turn& turn);

// For Late and Untimely.
dataflow::Rejection rejection_of(const offload::Message& message, const plan::UdpSource& source);

}  // namespace weir::udp
