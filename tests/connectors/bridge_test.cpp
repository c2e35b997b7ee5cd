#include <gmock/gmock.h>

#include "connectors/bridge_receiver.h"
#include "connectors/bridge_sender.h"
#include "connectors/fake_store.h"
#include "mqtt/encode.h"

namespace weir::connectors {
namespace {

using mqtt::Property;
using mqtt::Reason;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr auto kV5 = mqtt::Version::k5;

struct IdleConsumer : broker::Consumer {
  Result<> set_filters(std::span<const std::string>) override { return {}; }
  Result<> change_filters(std::span<const std::string>, std::span<const std::string>) override { return {}; }
  bool take(std::vector<broker::Delivery>&, std::size_t) override { return false; }
  bool take_urgent(std::vector<broker::Delivery>&, std::size_t) override { return false; }
  broker::SessionInfo info() const override { return {}; }
  void hold_publishers(bool) override {}
  void set_away(bool) override {}
  void queue_retained(std::span<const std::string>) override {}
};

// The test plays the far side.
class BridgeLogic : public testing::Test {
 protected:
  void connect(std::string_view connack_properties = {}) {
    const auto on_published = [this](std::uint16_t id, Reason reason) {
      health_ = sender_.on_published(id, reason, 0);
    };
    session_.emplace(mqtt::Connect{.client_id = "c", .keep_alive_seconds = 10},
                     mqtt::ClientSession::Events{.on_published = on_published}, 0);
    session_->take_output(0);
    sender_.start_connection();
    answer(mqtt::Connack{.properties = {connack_properties}});
  }

  void answer(const auto& packet, Instant now = 0) {
    std::string bytes;
    mqtt::encode(bytes, packet, kV5);
    for (const char byte : bytes) ASSERT_TRUE(session_->receive({&byte, 1}, now));
  }

  void queue(std::string_view payload, Timestamp expires = kNever) {
    sender_.add(
        {broker::share({.topic = "here/t", .payload = payload, .expires = expires, .qos = 1}), ++sequence_});
  }

  std::vector<std::string> sent_payloads() {
    sender_.send(*session_, kSecond, 0);
    const std::string output = session_->take_output(0);
    std::vector<std::string> payloads;
    for (std::string_view rest = output; !rest.empty();) {
      const mqtt::Frame frame = mqtt::next_frame(rest, SIZE_MAX).value();
      payloads.emplace_back(mqtt::decode_publish(frame, kV5)->payload);
      rest.remove_prefix(frame.size);
    }
    return payloads;
  }

  broker::Sequence released_through() {
    const auto released = sender_.release();
    return released.empty() ? 0 : released.back().through;
  }

  const BridgeSettings settings_{
      .out = {"#"}, .in = {"t"}, .local_prefix = "here/", .remote_prefix = "there/"};
  const BridgeRoute route_{settings_, "link"};
  EchoFilter echoes_;
  BridgeSender sender_{settings_, route_, echoes_};
  std::optional<mqtt::ClientSession> session_;
  broker::Sequence sequence_ = 0;
  Result<> health_;
};

TEST_F(BridgeLogic, TheQueueAdvancesOnlyPastWhatWasAcknowledged) {
  connect();
  for (const char* payload : {"1", "2", "3"}) queue(payload);
  EXPECT_THAT(sent_payloads(), ElementsAre("1", "2", "3"));
  answer(mqtt::Ack{.packet_id = 2});
  EXPECT_EQ(released_through(), 0U);

  connect();
  EXPECT_THAT(sent_payloads(), ElementsAre("1", "3"));
  answer(mqtt::Ack{.packet_id = 1});
  EXPECT_EQ(released_through(), 2U);
}

TEST_F(BridgeLogic, AFullFarSideLosesNothingButAForbiddenMessageIsLetGo) {
  connect();
  queue("forbidden");
  queue("kept");
  sent_payloads();
  answer(mqtt::Ack{.packet_id = 1, .reason = Reason::kNotAuthorized});
  EXPECT_TRUE(health_);
  answer(mqtt::Ack{.packet_id = 2, .reason = Reason::kQuotaExceeded});
  EXPECT_FALSE(health_);
  EXPECT_EQ(released_through(), 1U);
  EXPECT_EQ(sender_.refused().value(), 1);
  connect();
  EXPECT_THAT(sent_payloads(), ElementsAre("kept"));
}

TEST_F(BridgeLogic, KeepsToTheFarSidesLimitsAndSkipsWhatHasExpired) {
  std::string limits;
  mqtt::add_property(limits, Property::kReceiveMaximum, 1);
  mqtt::add_property(limits, Property::kMaximumPacketSize, 100);
  connect(limits);
  queue(std::string(100, 'x'));
  queue("expired", kSecond);
  queue("1");
  queue("2");
  EXPECT_THAT(sent_payloads(), ElementsAre("1"));
  EXPECT_THAT(sent_payloads(), IsEmpty());
  answer(mqtt::Ack{.packet_id = 1});
  EXPECT_THAT(sent_payloads(), ElementsAre("2"));
}

TEST_F(BridgeLogic, AnIncomingMessageIsAcknowledgedOnlyOnceItIsDurable) {
  connect();
  FakeStore store;
  BridgeReceiver receiver(route_, echoes_, [] {});
  ASSERT_TRUE(receiver.on_message({.topic = "there/t", .packet_id = 7, .qos = 1}, 0, 0));
  receiver.commit(store, IdleConsumer());
  receiver.acknowledge(*session_);
  EXPECT_EQ(session_->take_output(0), "");
  ASSERT_TRUE(store.sync());
  receiver.acknowledge(*session_);
  EXPECT_EQ(session_->take_output(0), std::string("\x40\x02\x00\x07", 4));
}

TEST_F(BridgeLogic, ALinkThatOnlySwallowsIsGivenUpHoweverMuchIsSent) {
  connect();
  session_->publish({.topic = "t"});
  session_->take_output(9 * kSecond);
  EXPECT_TRUE(session_->advance(10 * kSecond));
  EXPECT_EQ(session_->take_output(10 * kSecond), mqtt::kPingreq);
  EXPECT_TRUE(session_->advance(20 * kSecond - 1));
  EXPECT_THAT(session_->advance(20 * kSecond).error().message, HasSubstr("did not answer"));
}

TEST_F(BridgeLogic, RecognisesAnOldBrokerRefusingMqtt5) {
  mqtt::ClientSession session({.client_id = "c"}, {}, 0);
  EXPECT_FALSE(session.receive(std::string("\x20\x02\x00\x01", 4), 0));
  EXPECT_TRUE(session.version_refused());
}

TEST_F(BridgeLogic, PrefixesAreSwappedAndOtherTopicsStayOut) {
  EXPECT_EQ(route_.outgoing_topic("here/a/b"), "there/a/b");
  EXPECT_EQ(route_.incoming_topic("there/t"), "here/t");
  EXPECT_EQ(route_.incoming_topic("there/other"), std::nullopt);
  const BridgeSettings reserved{.in = {"$weir/#"}};
  EXPECT_EQ(BridgeRoute(reserved, "l").incoming_topic("$weir/rejected/r"), std::nullopt);
}

TEST_F(BridgeLogic, EachHopReplacesTheLinkAndAddsItsName) {
  const BridgeRoute earlier(settings_, "earlier");
  const std::string first = earlier.outgoing_properties({.arrival = 1}, true, 0);
  EXPECT_FALSE(route_.has_crossed({first}));
  const std::string second = route_.outgoing_properties(
      {.properties = first, .arrival = 2, .expires = 9 * kSecond}, true, 4 * kSecond);
  EXPECT_TRUE(earlier.has_crossed({second}) && route_.has_crossed({second}));
  const mqtt::Properties properties{second};
  EXPECT_EQ(properties.user("weir-link"), "link");
  EXPECT_EQ(properties.user("weir-arrival"), "2");
  EXPECT_EQ(properties.number(Property::kMessageExpiry), 5U);
}

TEST(EchoFilter, SwallowsEachEchoOnceAndNotForEver) {
  EchoFilter echoes;
  echoes.expect("t", "ON", 0);
  EXPECT_FALSE(echoes.is_echo("t", "OFF", 1));
  EXPECT_TRUE(echoes.is_echo("t", "ON", 1));
  EXPECT_FALSE(echoes.is_echo("t", "ON", 2));
  echoes.expect("t", "ON", 3);
  EXPECT_FALSE(echoes.is_echo("t", "ON", 3 + EchoFilter::kMemory));
}

}  // namespace
}  // namespace weir::connectors
