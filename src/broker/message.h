#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/time.h"

namespace weir::broker {

// A message's place in the one order in which the broker routes. It starts above zero and grows, with gaps.
using Sequence = std::uint64_t;
using ChannelId = std::uint8_t;

// Owns no text.
struct Message {
  std::string_view topic;
  std::string_view payload;
  std::string_view properties;  // Encoded MQTT 5 properties: see mqtt::Properties::append_forwarded.
  Timestamp arrival = 0;
  Timestamp expires = kNever;
  std::uint8_t qos = 0;
  bool retain = false;
  std::string_view origin;  // The node of the cluster that it came from; empty if it was published here.

  std::size_t size() const { return topic.size() + payload.size() + properties.size() + origin.size(); }
};

// Keeps the text alive. Any thread may hold one.
using SharedMessage = std::shared_ptr<const Message>;
SharedMessage share(const Message& message);

// The stored form. What is read points into the reader's input.
void write_message(ByteWriter& out, const Message& message);
Message read_message(ByteReader& in);

}  // namespace weir::broker
