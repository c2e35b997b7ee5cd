#include "mqtt/protocol.h"

namespace weir::mqtt {

std::string_view describe(Reason reason) {
  switch (reason) {
    case Reason::kSuccess: return "success";
    case Reason::kGrantedQos1: return "granted QoS 1";
    case Reason::kGrantedQos2: return "granted QoS 2";
    case Reason::kDisconnectWithWill: return "disconnect with will";
    case Reason::kNoMatchingSubscribers: return "no matching subscribers";
    case Reason::kNoSubscriptionExisted: return "no subscription existed";
    case Reason::kUnspecifiedError: return "unspecified error";
    case Reason::kMalformedPacket: return "malformed packet";
    case Reason::kProtocolError: return "protocol error";
    case Reason::kImplementationSpecific: return "implementation specific error";
    case Reason::kUnsupportedVersion: return "unsupported protocol version";
    case Reason::kClientIdNotValid: return "client identifier not valid";
    case Reason::kBadCredentials: return "bad user name or password";
    case Reason::kNotAuthorized: return "not authorized";
    case Reason::kServerUnavailable: return "server unavailable";
    case Reason::kServerBusy: return "server busy";
    case Reason::kShuttingDown: return "server shutting down";
    case Reason::kBadAuthenticationMethod: return "bad authentication method";
    case Reason::kKeepAliveTimeout: return "keep alive timeout";
    case Reason::kSessionTakenOver: return "session taken over";
    case Reason::kTopicFilterInvalid: return "topic filter invalid";
    case Reason::kTopicNameInvalid: return "topic name invalid";
    case Reason::kPacketIdNotFound: return "packet identifier not found";
    case Reason::kReceiveMaximumExceeded: return "receive maximum exceeded";
    case Reason::kTopicAliasInvalid: return "topic alias invalid";
    case Reason::kPacketTooLarge: return "packet too large";
    case Reason::kQuotaExceeded: return "quota exceeded";
    case Reason::kAdministrativeAction: return "administrative action";
    case Reason::kPayloadFormatInvalid: return "payload format invalid";
  }
  return "another reason";
}

}  // namespace weir::mqtt
