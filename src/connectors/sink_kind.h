#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "base/time.h"

namespace weir::broker {
class LocalBroker;
}
namespace weir::format {
struct Option;
}
namespace weir::plan {
struct Sink;
}

namespace weir::connectors {

class SinkQueue;
class SinkWorker;
using Secrets = std::map<std::string, std::string>;

// How a kind's queue hands out its parcels.
struct SinkPace {
  bool cap_only_when_failing;
  std::size_t jobs_per_group;
  std::size_t job_bytes;  // A job has one parcel, and more while they fit.
};

// A kind of sink is the struct of its options. sink_options.h lists them.
template <typename Options>
concept SinkKind = requires(Options options, const plan::Sink& sink, std::string_view text, ByteReader& in,
                            ByteWriter& out, broker::LocalBroker& broker, SinkQueue& queue) {
  { Options::kName } -> std::convertible_to<std::string_view>;  // In SQL.
  { Options::kPace } -> std::convertible_to<SinkPace>;
  { Options::read(sink) } -> std::same_as<Result<Options>>;
  { Options::load(in) } -> std::same_as<Options>;
  options.save(out);
  // The bytes to send for a row, given the CSV header, if any, and the row.
  { options.frame(text, text) } -> std::same_as<std::string>;
  // Rows for one target share a parcel while they fit in this many bytes.
  { options.parcel_bytes() } -> std::same_as<std::size_t>;
  { Options::stored_target(text) } -> std::same_as<std::string>;
  // Given a rule and a target. Those of one group share the pace's jobs_per_group.
  { Options::group_of(text, text) } -> std::same_as<std::string>;
  { Options::make_worker(broker, queue) } -> std::same_as<std::unique_ptr<SinkWorker>>;
};

// For reading a kind's options.
Failure option_needs(const format::Option& option, std::string_view what);
Failure unknown_option(const format::Option& option, std::string_view sink,
                       const std::vector<std::string>& known);
Result<Micros> option_duration(const format::Option& option);

}  // namespace weir::connectors
