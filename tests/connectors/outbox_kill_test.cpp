#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <set>

#include "broker/hub.h"
#include "connectors/outbox_fixture.h"
#include "store/data_folder.h"
#include "support/temp_folder.h"

namespace weir::connectors {
namespace {

// The real store, with a stand-in for a rule that commits its progress together with its rows.
class CountingRule {
 public:
  explicit CountingRule(const TempFolder& folder)
      : path_(folder / "out/n.csv"),
        data_(store::DataFolder::open(folder / "data").value()),
        hub_(broker::Hub::open(*data_.store, {}, std::make_shared<access::Policy>(), 1).value()),
        outbox_(Outbox::open(*hub_, {}).value()),
        count_(std::stoi(hub_->read("rule", "count").value().value_or("0"))) {}

  int count() const { return count_; }

  void emit_rows() {
    const SinkOptions options = FileSinkOptions{.header = "n\n", .rotate_size = 4000};
    OutboxBatch batch;
    for (int i = 0; i < 50; ++i) batch.add("r", options, path_, fmt::format("{}\n", count_++));
    broker::Commit commit{.changes = {store::Change::put("rule", "count", std::to_string(count_))}};
    outbox_->add_to(commit, std::move(batch));
    WEIR_CHECK(hub_->commit(std::move(commit)) && hub_->sync());
  }

 private:
  std::string path_;
  store::DataFolder data_;
  std::unique_ptr<broker::Hub> hub_;
  std::unique_ptr<Outbox> outbox_;
  int count_;
};

void run_and_kill(const TempFolder& folder, unsigned commits, unsigned then_micros) {
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    CountingRule rule(folder);
    for (unsigned i = 0; i < commits; ++i) rule.emit_rows();
    const std::jthread killer([&] {
      usleep(then_micros);
      kill(getpid(), SIGKILL);
    });
    while (true) rule.emit_rows();
  }
  int status = 0;
  waitpid(child, &status, 0);
  ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

TEST(FileSinkOnDisk, EveryCommittedRowIsWrittenOnceThroughKill9) {
  const TempFolder folder;
  std::mt19937 random(3);
  for (int round = 0; round < 30; ++round) {
    const unsigned commits = 1 + random() % 5;
    run_and_kill(folder, commits, random() % 5000);
  }
  const int committed = CountingRule(folder).count();
  ASSERT_GE(committed, 30 * 50);

  std::string expected;
  for (int n = 0; n < committed; ++n) expected += fmt::format("{}\n", n);
  std::string found;
  namespace fs = std::filesystem;
  for (const fs::path& path : std::set<fs::path>(fs::directory_iterator(folder / "out"), {})) {
    const std::string content = read_file(path).value();
    ASSERT_THAT(content, testing::StartsWith("n\n")) << path;
    found += content.substr(2);
  }
  EXPECT_TRUE(found == expected) << found.size() << " bytes, not " << expected.size();
}

}  // namespace
}  // namespace weir::connectors
