#include <gtest/gtest.h>

#include <random>

#include "mqtt/client_session.h"
#include "mqtt/decode.h"
#include "mqtt/encode.h"
#include "mqtt/topic.h"

namespace weir::mqtt {
namespace {

using namespace std::literals;

Frame frame_of(std::string_view bytes) { return next_frame(bytes, kLargestPacketBytes).value(); }

// The bytes in these tests are laid out by hand from the specifications' figures.
TEST(Codec, ConnectWithWillAndCredentials) {
  const auto bytes = "\x10\x24\0\4MQTT\5\xce\0\x0a\5\x11\0\0\0\x0a\0\2id\0\0\1w\0\3bye\0\1u\0\1p"sv;
  std::string sized(bytes);
  sized[1] = static_cast<char>(sized.size() - 2);
  const Connect connect = decode_connect(frame_of(sized)).value();
  EXPECT_EQ(connect.client_id, "id");
  EXPECT_EQ(connect.keep_alive_seconds, 10);
  EXPECT_EQ(connect.properties.number(Property::kSessionExpiry), 10U);
  EXPECT_EQ(connect.will->payload, "bye");
  EXPECT_EQ(connect.will->qos, 1);
  EXPECT_EQ(connect.password, "p");
  std::string again;
  encode(again, connect);
  EXPECT_EQ(again, sized);
}

TEST(Codec, PublishInBothVersions) {
  const Publish publish{"a/b", "hi", {"\1\1"}, 10, 1, true};
  std::string old_form;
  std::string new_form;
  encode(old_form, publish, Version::k311);
  encode(new_form, publish, Version::k5);
  EXPECT_EQ(old_form, "\x33\x09\0\3a/b\0\x0ahi"sv);
  EXPECT_EQ(new_form, "\x33\x0c\0\3a/b\0\x0a\2\1\1hi"sv);
  EXPECT_EQ(decode_publish(frame_of(new_form), Version::k5)->payload, "hi");
}

TEST(Codec, RefusalsTakeTheOlderCodesBeforeVersion5) {
  std::string out;
  encode(out, Connack{false, Reason::kBadCredentials}, Version::k311);
  EXPECT_EQ(decode_connack(frame_of(out), Version::k311)->reason, Reason::kBadCredentials);
  encode(out, Suback{PacketType::kSuback, 1, {Reason::kGrantedQos2, Reason::kNotAuthorized}}, Version::k311);
  EXPECT_EQ(out, "\x20\2\0\4\x90\4\0\1\2\x80"sv);
}

TEST(Codec, FramesWaitForTheirBytesButAreRefusedFromTheHeader) {
  EXPECT_EQ(frame_of("\x30\x80").size, 0U);
  EXPECT_EQ(frame_of("\x30\x80\x01").size, 131U);
  EXPECT_FALSE(frame_of("\x30\x80\x01").complete);
  EXPECT_EQ(next_frame("\x30\x80\x01", 130).error().reason, Reason::kPacketTooLarge);
  for (const auto bad : {"\x30\xff\xff\xff\xff\x01"sv, "\x36\0"sv, "\0\0"sv, "\x80\0"sv, "\xc1\0"sv}) {
    EXPECT_EQ(next_frame(bad, 1000).error().reason, Reason::kMalformedPacket);
  }
}

TEST(Codec, BadPublishesNameTheirReason) {
  const std::pair<std::string_view, Reason> cases[] = {{"\x30\4\0\1+\0"sv, Reason::kTopicNameInvalid},
                                                       {"\x30\3\0\0\0"sv, Reason::kTopicNameInvalid},
                                                       {"\x30\3\0\5a"sv, Reason::kMalformedPacket},
                                                       {"\x32\6\0\1a\0\0\0"sv, Reason::kProtocolError},
                                                       {"\x30\x08\0\1a\4\1\1\1\1"sv, Reason::kProtocolError},
                                                       {"\x30\6\0\1a\2\x24\1"sv, Reason::kMalformedPacket},
                                                       {"\x30\6\0\1a\2\1\2"sv, Reason::kProtocolError},
                                                       {"\x30\5\0\1a\1\x7f"sv, Reason::kMalformedPacket}};
  for (const auto& [bytes, reason] : cases) {
    EXPECT_EQ(decode_publish(frame_of(bytes), Version::k5).error().reason, reason);
  }
}

TEST(Codec, ADamagedSubscribeIsRefusedOrMeansWhatItSays) {
  std::string properties;
  add_property(properties, Property::kSubscriptionId, 300);
  add_user_property(properties, "where", "x > 1");
  std::string valid;
  encode(valid, Subscribe{PacketType::kSubscribe, 7, {{"a/#", {1, true}}, {"b", {2}}}, {properties}},
         Version::k5);
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string bytes = valid;
    bytes[2 + random() % (bytes.size() - 2)] = static_cast<char>(random());
    const auto decoded = decode_subscribe(frame_of(bytes), Version::k5);
    if (!decoded) continue;
    std::string again;
    encode(again, *decoded, Version::k5);
    ASSERT_EQ(again, bytes);
    ++accepted;
  }
  EXPECT_GT(accepted, 500);
  EXPECT_LT(accepted, 4500);
}

TEST(ClientSession, RefusesAnAliasThatItDidNotOffer) {
  ClientSession session({}, {}, 0);
  ASSERT_TRUE(session.receive("\x20\3\0\0\0"sv, 0));
  EXPECT_FALSE(session.receive("\x30\6\0\0\3\x23\0\1"sv, 0));
}

TEST(Strings, RefuseWhatUnicodeAndMqttForbid) {
  EXPECT_TRUE(is_valid_string("A\xf0\xaa\x9b\x94\xc3\xa9"));
  for (const auto bad :
       {"a\0"sv, "\xc0\x80"sv, "\xed\xa0\x80"sv, "\xf4\x90\x80\x80"sv, "\xe2\x82"sv, "\x80"sv}) {
    EXPECT_FALSE(is_valid_string(bad));
  }
}

TEST(Topics, FollowSection4_7) {
  EXPECT_TRUE(matches("sport/#", "sport"));
  EXPECT_TRUE(matches("sport/+", "sport/"));
  EXPECT_TRUE(matches("+/+", "/finance"));
  EXPECT_TRUE(matches("$SYS/#", "$SYS/x"));
  EXPECT_FALSE(matches("sport/+", "sport"));
  EXPECT_FALSE(matches("+", "/finance"));
  EXPECT_FALSE(matches("#", "$SYS/x"));
  for (const auto* bad :
       {"", "sport/tennis#", "sport/#/ranking", "sport+", "$share/g", "$share//a", "$share/+/a"}) {
    EXPECT_FALSE(parse_subscription(bad)) << bad;
  }
  EXPECT_EQ(parse_subscription("$share/g/+/x")->filter, "+/x");
  EXPECT_FALSE(is_valid_topic(std::string(kMaxTopicLevels, '/')));
}

}  // namespace
}  // namespace weir::mqtt
