#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/sink_options.h"

namespace weir::connectors {

// The unit that the outbox stores and delivers: one request, or some rows for one file.
struct Parcel {
  std::string rule;
  std::uint64_t id = 0;  // Grows in the order of delivery.
  std::string run_id;    // Of the server's run that made it, which makes `id` unique for ever.
  std::string target;
  SinkOptions options;
  std::uint64_t rows = 0;
  std::string bytes;
};

inline const std::string kParcelSpace = "outbox";
std::string parcel_key_prefix(std::string_view rule);
std::string parcel_key(std::string_view rule, std::uint64_t id);

std::string encode(const Parcel& parcel);
Result<Parcel> decode_parcel(std::string_view stored);

}  // namespace weir::connectors
