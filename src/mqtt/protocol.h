#pragma once

#include <cstdint>
#include <string_view>
#include <tl/expected.hpp>

namespace weir::mqtt {

enum class Version : std::uint8_t { k31 = 3, k311 = 4, k5 = 5 };

enum class PacketType : std::uint8_t {
  kConnect = 1,
  kConnack,
  kPublish,
  kPuback,
  kPubrec,
  kPubrel,
  kPubcomp,
  kSubscribe,
  kSuback,
  kUnsubscribe,
  kUnsuback,
  kPingreq,
  kPingresp,
  kDisconnect,
  kAuth,
};

// MQTT 5's reason codes. The codec translates to and from 3.1.1's where that version has one.
enum class Reason : std::uint8_t {
  kSuccess = 0x00,
  kGrantedQos1 = 0x01,
  kGrantedQos2 = 0x02,
  kDisconnectWithWill = 0x04,
  kNoMatchingSubscribers = 0x10,
  kNoSubscriptionExisted = 0x11,
  kUnspecifiedError = 0x80,
  kMalformedPacket = 0x81,
  kProtocolError = 0x82,
  kImplementationSpecific = 0x83,
  kUnsupportedVersion = 0x84,
  kClientIdNotValid = 0x85,
  kBadCredentials = 0x86,
  kNotAuthorized = 0x87,
  kServerUnavailable = 0x88,
  kServerBusy = 0x89,
  kShuttingDown = 0x8b,
  kBadAuthenticationMethod = 0x8c,
  kKeepAliveTimeout = 0x8d,
  kSessionTakenOver = 0x8e,
  kTopicFilterInvalid = 0x8f,
  kTopicNameInvalid = 0x90,
  kPacketIdNotFound = 0x92,
  kReceiveMaximumExceeded = 0x93,
  kTopicAliasInvalid = 0x94,
  kPacketTooLarge = 0x95,
  kQuotaExceeded = 0x97,
  kAdministrativeAction = 0x98,
  kPayloadFormatInvalid = 0x99,
};

constexpr bool is_failure(Reason reason) { return reason >= Reason::kUnspecifiedError; }
std::string_view describe(Reason reason);

inline constexpr std::uint32_t kLargestPacketBytes = 268'435'455 + 5;
inline constexpr std::uint32_t kNeverExpires = 0xffff'ffff;

// Why a peer's bytes end its connection. `detail` is a literal.
struct Violation {
  Reason reason;
  const char* detail;
};

template <typename T = void>
using Decoded = tl::expected<T, Violation>;

inline tl::unexpected<Violation> violation(Reason reason, const char* detail) {
  return tl::unexpected(Violation{reason, detail});
}
inline tl::unexpected<Violation> malformed(const char* detail) {
  return violation(Reason::kMalformedPacket, detail);
}
inline tl::unexpected<Violation> forbidden(const char* detail) {
  return violation(Reason::kProtocolError, detail);
}

}  // namespace weir::mqtt
