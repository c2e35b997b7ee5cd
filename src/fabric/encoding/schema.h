#pragma once

#include <memory>

#include "fabric/encoding/space.h"
#include "format/decoder.h"

namespace weir::fabric {

// The field that an attribute's name stands for.
Result<Path> parse_attribute(const std::string& name);

// How MQTT's messages and subscriptions map to bit strings.
class Schema {
 public:
  // Reads the sample, if the settings name one.
  static Result<Schema> load(const Settings& settings);

  bool carries(std::string_view topic) const;
  // Nothing if an attribute is absent, no number or out of range. One thread at a time.
  std::optional<Prefix> encode(std::string_view payload);
  // Holds every event on the fabric's topics that the subscription can match. `condition` may be empty.
  std::vector<Prefix> cover(std::string_view filter, std::string_view condition) const;

  // Nodes with the same fingerprint encode alike.
  std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  Schema(const Settings& settings, std::vector<Path> paths, Space space);

  std::vector<std::string> topics_;
  std::size_t most_prefixes_;
  std::vector<Path> paths_;
  Space space_;
  std::uint64_t fingerprint_ = 0;
  std::unique_ptr<format::MessageDecoder> decoder_;
  std::unique_ptr<Arena> arena_ = std::make_unique<Arena>();
  format::Decoded decoded_;
};

}  // namespace weir::fabric
