#include "broker/peers.h"

#include <gmock/gmock.h>

#include "broker/consumers.h"
#include "broker/simulation.h"

namespace weir::broker {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

class PeersTest : public testing::Test {
 protected:
  Session& open(ConsumerOptions options, const Texts& filters) {
    Session* session = open_local(simulation_.state(), std::move(options)).value();
    EXPECT_TRUE(change_local_filters(simulation_.state(), *session, filters, {}));
    return *session;
  }
  void commit(Commit commit, Session* from = nullptr) { apply_commit(simulation_.state(), commit, from); }
  Texts take(Session& consumer) {
    taken_.clear();
    take_local(simulation_.state(), consumer, taken_, 100);
    Texts payloads;
    for (const Delivery& delivery : taken_) payloads.emplace_back(delivery.message->payload);
    return payloads;
  }
  Texts interest() {
    Texts filters;
    for (const Interest& each : list_interest(simulation_.state())) filters.push_back(each.peer_filter());
    return filters;
  }

  Simulation simulation_{{.clustered = true}};
  std::vector<Delivery> taken_;
};

TEST_F(PeersTest, AMessageFromAnotherNodeKeepsItsOriginAndGoesNoFurther) {
  Session& peer = open({.name = "peer", .durable = true, .peer = true}, {"$peer/#"});
  Session& here = open({.name = "here", .only_here = true}, {"#"});
  Session& mixed = open({.name = "mixed", .durable = true}, {"$local/a", "b"});
  commit({.messages = {{.topic = "a", .payload = "own"},
                       {.topic = "$SYS/x", .payload = "local", .retain = true},
                       {.topic = "a", .payload = "far a", .qos = 1, .retain = true, .origin = "n2"},
                       {.topic = "b", .payload = "far b", .qos = 1, .origin = "n2"}}});
  EXPECT_THAT(take(peer), ElementsAre("own"));
  EXPECT_THAT(take(here), ElementsAre("own"));
  EXPECT_THAT(take(mixed), ElementsAre("own", "far b"));
  simulation_.settle();
  simulation_.crash();
  EXPECT_THAT(interest(), ElementsAre("$peer/b"));
  Session& again = open({.name = "mixed", .durable = true}, {});
  simulation_.settle();
  ASSERT_THAT(take(again), ElementsAre("far b"));
  EXPECT_EQ(taken_[0].message->origin, "n2");
  EXPECT_EQ(simulation_.state().retained.find("a")->origin, "n2");
}

TEST_F(PeersTest, InterestIsDistinctFiltersAndSaysWhenAGroupIsAway) {
  Peer one(simulation_, "one", 60), two(simulation_, "two");
  for (Peer* client : {&one, &two}) {
    client->connect();
    for (const char* filter : {"a/#", "$SYS/#"}) client->subscribe(filter, {1});
  }
  one.subscribe("$share/g/$where/x > 1/b", {1});
  simulation_.settle();
  EXPECT_THAT(interest(), ElementsAre("$peer/$share/g/$where/x > 1/b", "$peer/a/#"));
  one.hang_up();
  two.hang_up();
  simulation_.settle();
  EXPECT_THAT(interest(), ElementsAre("$away/$share/g/$where/x > 1/b", "$peer/a/#"));
  simulation_.advance(2 * kMinute);
  EXPECT_THAT(interest(), IsEmpty());
}

TEST_F(PeersTest, APublisherIsHeldUntilEveryHolderHasAcknowledgedOrLetGo) {
  Session &first = open({.name = "first", .durable = true}, {"a"}),
          &second = open({.name = "second", .durable = true}, {"a"});
  for (Session* holder : {&first, &second}) set_holding(simulation_.state(), *holder, true);
  Peer client(simulation_, "client");
  client.connect();
  client.publish("other", "free");
  for (const char* payload : {"1", "2"}) client.publish("a", payload);
  simulation_.settle();
  for (Session* holder : {&first, &second}) {
    EXPECT_THAT(client.accepted, ElementsAre("free"));
    ASSERT_THAT(take(*holder), ElementsAre("1", "2"));
    commit({.acknowledgements = {{taken_[holder == &first ? 1 : 0].sequence}}}, holder);
    simulation_.settle();
  }
  EXPECT_THAT(client.accepted, ElementsAre("free", "1"));
  set_holding(simulation_.state(), second, false);
  simulation_.settle();
  EXPECT_THAT(client.accepted, ElementsAre("free", "1", "2"));
}

TEST_F(PeersTest, RetainedMessagesSettleAlikeInAnyOrderAndAcrossRestarts) {
  const Timestamp now = simulation_.state().now.wall;
  const std::vector<Message> messages = {{"", "old", {}, now - 3, kNever, 1, true, "n1"},
                                         {"", "", {}, now - 2, kNever, 1, true, "n2"},
                                         {"", "tie a", {}, now + kHour, kNever, 1, true, "n3"},
                                         {"", "tie b", {}, now + kHour, kNever, 1, true, "n4"}};
  int topics = 0;
  for (const int count : {2, 4}) {
    std::vector<int> order = {0, 1, 2, 3};
    order.resize(count);
    do {
      const std::string topic = std::to_string(++topics);
      for (const int i : order) {
        Message message = messages[i];
        message.topic = topic;
        commit({.messages = {message}});
        simulation_.settle();
        if (count == 2) simulation_.crash();
      }
      const Message* kept = simulation_.state().retained.find(topic);
      EXPECT_EQ(kept == nullptr ? "" : kept->payload, messages[count - 1].payload) << topic;
    } while (std::ranges::next_permutation(order).found);
  }
  // What is published here afterwards wins, though that node's clock was ahead.
  commit({.messages = {{.topic = "3", .payload = "later", .retain = true}}});
  EXPECT_GT(simulation_.state().retained.find("3")->arrival, now + kHour);
}

}  // namespace
}  // namespace weir::broker
