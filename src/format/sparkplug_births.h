#pragma once

#include <map>
#include <span>
#include <string>

#include "base/bytes.h"
#include "format/sparkplug_payload.h"

namespace weir::format::sparkplug {

// The names and datatypes that one edge node or device announced.
struct Birth {
  using Datatypes = std::map<std::string, std::uint32_t, std::less<>>;

  // The announced name and datatype of a later metric; null if there are none.
  const Datatypes::value_type* find(const Metric& metric) const;

  Datatypes datatypes;
  std::map<std::uint64_t, const Datatypes::value_type*> aliases;
  std::size_t bytes = 0;
  std::uint64_t serial = 0;
};

// The latest birth of each sender, in bounded memory: past the limit the oldest are forgotten.
class Births {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{64} << 20;

  explicit Births(std::size_t max_bytes = kMaxBytes) : max_bytes_(max_bytes) {}

  // A sender is "group/node/" or "group/node/device".
  void remember(const std::string& sender, std::span<const Metric> metrics);
  // An edge node and all its devices.
  void forget_node(const std::string& node);
  const Birth* find(const std::string& sender) const;

  void save(ByteWriter& out) const;
  void load(ByteReader& in);

 private:
  using BySender = std::map<std::string, Birth>;
  BySender::iterator forget(BySender::iterator birth);

  std::size_t max_bytes_;
  BySender by_sender_;
  std::map<std::uint64_t, BySender::iterator> by_serial_;
  std::size_t bytes_ = 0;
  std::uint64_t next_serial_ = 0;
};

}  // namespace weir::format::sparkplug
