#pragma once

#include <variant>

#include "connectors/file_sink.h"
#include "connectors/http_sink.h"

namespace weir::connectors {

template <SinkKind... Kinds>
using OneOf = std::variant<Kinds...>;

// Every kind of sink but topic(). A stored parcel names its kind by position, so a new one goes last.
using SinkOptions = OneOf<HttpSinkOptions, FileSinkOptions>;

// Calls `visit` with each kind's default options, in that order.
template <typename Visit>
void for_each_sink_kind(Visit visit) {
  [&]<typename... Kinds>(std::variant<Kinds...>*) {
    (visit(Kinds{}), ...);
  }(static_cast<SinkOptions*>(nullptr));
}

Result<SinkOptions> read_sink_options(const plan::Sink& sink);

// Counts are of rows, and since the server started, but for what is queued.
struct SinkStatus {
  std::uint64_t queued = 0;
  std::uint64_t queued_bytes = 0;
  std::uint64_t delivered = 0;
  std::uint64_t refused = 0;  // Given up on, because trying again could not help.
  std::uint64_t dropped = 0;  // Pushed out of a full queue.
  std::uint64_t failed_attempts = 0;
  std::string last_error;
};

}  // namespace weir::connectors
