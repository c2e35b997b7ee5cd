#include <fstream>
#include <random>
#include <set>

#include "connectors/outbox_fixture.h"
#include "support/temp_folder.h"

namespace weir::connectors {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class FileSink : public OutboxTest {
 protected:
  ~FileSink() override { outbox_.reset(); }

  // In the order of their names, which puts rotated files first and oldest first.
  std::vector<std::string> files() const {
    std::vector<std::string> contents;
    for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder_.path()), {})) {
      contents.push_back(read_file(path).value());
    }
    return contents;
  }

  TempFolder folder_;
  const std::string path_ = folder_ / "out.csv";
  FileSinkOptions options_{.header = "n\n"};
};

TEST_F(FileSink, MakesFoldersAndWritesTheHeaderOnce) {
  send("r", options_, folder_ / "a/b/out.csv", {"1\n", "2\n"});
  send("r", options_, folder_ / "a/./b/out.csv", {"3\n"});
  ASSERT_TRUE(drained("r"));
  EXPECT_EQ(folder_.read("a/b/out.csv"), "n\n1\n2\n3\n");
  EXPECT_EQ(outbox_->status("r").delivered, 3U);
}

TEST_F(FileSink, WritesNothingThatWasNotCommitted) {
  commit("r", options_, path_, {"1\n"});
  crash();
  outbox_.reset();
  EXPECT_THAT(files(), ElementsAre());
}

TEST_F(FileSink, ACleanStopWritesAllAndLeavesNothingStored) {
  commit("r", options_, path_, {"1\n"});
  outbox_.reset();
  ASSERT_TRUE(store_->sync());
  EXPECT_THAT(files(), ElementsAre("n\n1\n"));
  EXPECT_THAT(store_->contents(), testing::IsEmpty());
}

TEST_F(FileSink, ATornRowIsWrittenAgainWholeAfterWhatWasThereBefore) {
  folder_.write("out.csv", "n\nold");
  send("r", options_, path_, {"100\n", "200\n"});
  ASSERT_TRUE(drained("r"));
  crash([&] { fs::resize_file(path_, fs::file_size(path_) - 2); });
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(files(), ElementsAre("n\nold\n100\n200\n"));
}

TEST_F(FileSink, RecoveryNeverCutsOffWhatTheQueueCannotAccountFor) {
  send("r", options_, path_, {"1\n"});
  ASSERT_TRUE(drained("r"));
  crash([&] { std::ofstream(path_, std::ios::app) << "written by someone else\n"; });
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(folder_.read("out.csv"), HasSubstr("1\nwritten by someone else\n"));
}

TEST_F(FileSink, EachRowLandsOnceThroughCrashesAndRotation) {
  options_.rotate_size = 64;
  std::mt19937 random(7);
  std::string expected;
  for (int row = 0; row < 300;) {
    std::vector<std::string> rows(1 + random() % 9);
    for (std::string& each : rows) expected += each = fmt::format("{}\n", row++);
    send("r", options_, path_, rows);
    if (random() % 2 == 0) drained("r");
    if (random() % 2 == 0) crash();
  }
  ASSERT_TRUE(drained("r"));
  std::string found;
  for (const std::string& file : files()) {
    EXPECT_THAT(file, AllOf(testing::StartsWith("n\n"), testing::SizeIs(testing::Le(64U))));
    found += file.substr(2);
  }
  EXPECT_EQ(found, expected);
}

TEST_F(FileSink, KeepsOnlyTheNewestRotatedFiles) {
  options_.rotate_size = 4;
  options_.keep_files = 2;
  folder_.write("out.notes.csv", "mine");
  send("r", options_, path_, {"1\n", "2\n", "3\n", "4\n", "5\n"});
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(files(), ElementsAre("n\n3\n", "n\n4\n", "n\n5\n", "mine"));
}

TEST_F(FileSink, RotatesAndExpiresByAge) {
  options_.rotate_every = kHour;
  options_.keep_for = kDay;
  folder_.write("out.20200101T000000.000000Z.csv", "expired");
  fs::last_write_time(folder_.write("out.csv", "n\n1\n"),
                      fs::file_time_type::clock::now() - std::chrono::hours(2));
  send("r", options_, path_, {"2\n"});
  ASSERT_TRUE(drained("r"));
  EXPECT_THAT(files(), ElementsAre("n\n1\n", "n\n2\n"));
}

TEST_F(FileSink, ABlockedFileWaitsAloneAndLosesNothing) {
  folder_.write("blocked", "a file where a folder should be");
  send("r", options_, folder_ / "blocked/out.csv", {"1\n"});
  send("r", options_, folder_ / std::string(300, 'x'), {"impossible\n"});
  send("r", options_, path_, {"2\n"});
  ASSERT_TRUE(eventually([&] { return outbox_->status("r").delivered == 1; }));
  EXPECT_EQ(outbox_->status("r").refused, 1U);
  fs::remove(folder_ / "blocked");
  ASSERT_TRUE(drained("r"));
  EXPECT_EQ(folder_.read("blocked/out.csv"), "n\n1\n");
}

TEST_F(FileSink, TwoRulesShareAFileAndOneRuleWritesMany) {
  for (int i = 0; i < 100; ++i) commit("many", options_, folder_ / fmt::format("f{}", i), {"1\n"});
  commit("a", options_, path_, {"same\n"});
  send("b", options_, path_, {"same\n"});
  ASSERT_TRUE(drained("many") && drained("a") && drained("b"));
  EXPECT_THAT(files(), testing::Contains("n\n1\n").Times(100));
  EXPECT_EQ(folder_.read("out.csv"), "n\nsame\nsame\n");
}

TEST_F(FileSink, ABacklogLargerThanTheCacheComesFromTheStore) {
  std::vector<std::string> rows;
  std::string expected = options_.header;
  for (char c = 'a'; c <= 't'; ++c) expected += rows.emplace_back(std::string(1 << 20, c) + "\n");
  folder_.write("blocked", "");
  send("r", options_, folder_ / "blocked/out.csv", rows);
  fs::remove(folder_ / "blocked");
  ASSERT_TRUE(drained("r"));
  EXPECT_TRUE(folder_.read("blocked/out.csv") == expected);
}

}  // namespace
}  // namespace weir::connectors
