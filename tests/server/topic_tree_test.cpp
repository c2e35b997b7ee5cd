#include "server/console/topic_tree.h"

#include <gmock/gmock.h>

namespace weir::server {
namespace {

using broker::Tap;
using testing::HasSubstr;
using testing::Not;

void hear(TopicTree& tree, const std::string& topic, std::string_view payload = "1") {
  tree.add({topic, 1, Tap::Heard::of({topic, payload})});
}

TEST(Tap, KeepsAQuietTopicBesideAFloodOfAnother) {
  Tap tap;
  for (int i = 0; i < 5000; ++i) tap.note({"loud", "1"});
  tap.note({"quiet", "2"});
  ASSERT_EQ(tap.topics().size(), 2U);
  EXPECT_EQ(tap.topics()[0].messages, 5000U);
  EXPECT_EQ(tap.topics()[1].last.payload, "2");
  EXPECT_EQ(tap.skipped(), 5000 - 1 - Tap::kMaxCopies);
}

TEST(Tap, CopiesOnlySoMuch) {
  Tap many, large;
  const std::string payload(1 << 20, 'x');
  for (int i = 0; i < 3000; ++i) {
    many.note({std::to_string(i), "1"});
    large.note({std::to_string(i), payload});
  }
  EXPECT_EQ(many.topics().size(), Tap::kMaxTopics);
  EXPECT_EQ(large.topics().size(), Tap::kMaxCopiedBytes / Tap::kMaxPayloadBytes);
}

TEST(TopicTree, ForgetsTheQuietestTopicAndItsEmptyBranches) {
  TopicTree tree({.topics = 2});
  for (const char* topic : {"a", "old/deep/one", "a", "a/b"}) hear(tree, topic);
  EXPECT_EQ(tree.forgotten(), 1U);
  EXPECT_THAT(tree.branches_json({.open_up_to = 9}), Not(HasSubstr("old")));
  hear(tree, "c");
  EXPECT_EQ(tree.topic_json("a"), "");
  EXPECT_THAT(tree.topic_json("a/b"), HasSubstr(R"("payload":"1")"));
}

TEST(TopicTree, StaysWithinItsBytesAndGivesThemBack) {
  TopicTree tree({.bytes = 100'000});
  for (int i = 0; i < 2000; ++i) hear(tree, "large/" + std::to_string(i / 4), std::string(10'000, 'x'));
  EXPECT_LT(tree.topics(), 10U);
  for (int i = 0; i < 150; ++i) hear(tree, "small/" + std::to_string(i));
  EXPECT_NE(tree.topic_json("small/0"), "");
}

TEST(TopicTree, TellsApartNumbersThatAreWrittenDifferently) {
  TopicTree tree({});
  for (const char* topic : {"7", "07", "7a", "", "/", "$7"}) hear(tree, topic);
  hear(tree, std::string(500, '/'));
  EXPECT_EQ(tree.topics(), 7U);
  EXPECT_NE(tree.topic_json(std::string(500, '/')), "");
}

}  // namespace
}  // namespace weir::server
