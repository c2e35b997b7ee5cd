#include "custom/user_operator.h"

#include <gmock/gmock.h>

#include <random>

#include "data/json.h"
#include "dataflow/program.h"

namespace weir::dataflow {
namespace {

using custom::Job;
using custom::Outcome;

// A program in this process that sums each key's `v`, and dies part of the way through some of its jobs.
struct Summing final : custom::Launcher {
  struct Life final : custom::Runner {
    explicit Life(Summing& launcher) : launcher(launcher) {}

    void submit(Job job) override {
      outcome.emplace();
      std::string_view lines = job.lines;
      for (const Job::Expects expects : job.expects) {
        if (launcher.dies(launcher.random)) return void(outcome = {Outcome::Kind::Failed, "it died"});
        const custom::Answer given = answer(lines.substr(0, lines.find('\n')));
        lines.remove_prefix(lines.find('\n') + 1);
        if (expects == Job::Expects::Rows || expects == Job::Expects::State)
          outcome->answers.push_back(given);
      }
    }
    std::optional<Outcome> take(Micros) override {
      if (launcher.hangs) launcher.stop = true;
      return launcher.hangs ? std::nullopt : std::exchange(outcome, std::nullopt);
    }

    custom::Answer answer(std::string_view line) {
      Arena arena;
      const Value request = *parse_json(line, arena);
      const auto member = [&](Value object, const char* name) { return json_step(object, {name}, arena); };
      const std::string_view type = member(request, "type").as_text();
      const std::int64_t key = member(request, "key").as_int();
      std::int64_t& sum = sums[key];
      if (type == "forget" || type == "restore") sum = 0;
      sum += type == "row"                          ? member(member(request, "row"), "v").as_int()
             : type == "restore" || type == "merge" ? member(request, "state").as_int()
                                                    : 0;
      return {fmt::format(R"([{{"k":{},"sum":{}}}])", key, sum), std::to_string(sum)};
    }

    Summing& launcher;
    std::map<std::int64_t, std::int64_t> sums;
    std::optional<Outcome> outcome;
  };

  std::unique_ptr<custom::Runner> launch(const std::string&, const std::string&) override {
    ++launches;
    return std::make_unique<Life>(*this);
  }

  std::mt19937 random{7};
  std::bernoulli_distribution dies{0};
  bool hangs = false;
  std::atomic<bool> stop = false;
  int launches = 0;
};

std::string sum_row(std::int64_t key, std::int64_t sum) {
  return fmt::format(R"({{"k":{},"sum":{}}})", key, sum);
}

struct Node final : Outputs {
  explicit Node(const std::shared_ptr<Summing>& launcher, bool deterministic = true)
      : program(*this, {.planning = {.hosting = {.launcher = launcher, .stop = &launcher->stop}}}) {
    const Script script = *Script::parse(
        "CREATE RULE r AS WITH s AS (SELECT k, v FROM topic('in')) SELECT * FROM summing(s) INTO "
        "topic('out')",
        "");
    Edit edit = *program.edit_for_files({&script, 1});
    edit.user_operators = {{"summing", {"summing", {"k"}, false, deterministic, true, true, 0}}};
    EXPECT_TRUE(program.apply(edit));
  }
  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_output(const Output& output) override { bodies.emplace_back(output.body); }
  void on_rejected(const Flow&, const Rejection& rejection) override { ADD_FAILURE() << rejection.detail; }

  const plan::Plan& plan() { return program.objects().at("rule r").flow->plan(); }
  custom::UserOperator& op() { return *plan().user_operators.front(); }

  // Rows of `k` and `v`, in the columns that the operator reads.
  Batch batch(const std::vector<std::pair<int, int>>& rows) {
    turn.width = plan().names.size();
    const Batch made = operators::empty_batch(rows.size(), turn.width, turn.arena);
    for (ColumnId id = 0; id < turn.width; ++id) {
      Value* cells = turn.arena.filled(rows.size(), Value::time(0));
      const std::string& name = plan().names.of(id);
      for (std::size_t row = 0; row < rows.size() && (name == "k" || name == "v"); ++row)
        cells[row] = Value::integer(name == "k" ? rows[row].first : rows[row].second);
      made.columns[id] = cells;
    }
    return made;
  }
  void push(const std::vector<std::pair<int, int>>& rows) { op().push(batch(rows), 0, turn); }

  Program program;
  operators::Turn turn;
  std::vector<std::string> bodies;
};

TEST(UserOperator, APushThatBlocksGivesEachRowOnceHoweverOftenTheProgramDies) {
  for (const bool deterministic : {true, false}) {
    const auto launcher = std::make_shared<Summing>();
    launcher->dies = std::bernoulli_distribution(0.03);
    Node node(launcher, deterministic);
    EXPECT_EQ(launcher->launches, 0);
    std::map<int, std::int64_t> sums;
    std::vector<std::string> expected;
    for (int push = 0; push < 40; ++push) {
      std::vector<std::pair<int, int>> rows(launcher->random() % 60);
      for (auto& [key, value] : rows) {
        key = static_cast<int>(launcher->random() % 9);
        value = static_cast<int>(launcher->random() % 100);
        expected.push_back(sum_row(key, sums[key] += value));
      }
      node.push(rows);
      ASSERT_EQ(node.bodies, expected);
    }
    EXPECT_GT(launcher->launches, 10);
  }
}

TEST(UserOperator, KeyGroupsMoveBetweenInstances) {
  const auto launcher = std::make_shared<Summing>();
  Node from(launcher), to(launcher);
  std::vector<std::pair<int, int>> rows;
  for (int row = 0; row < 100; ++row) rows.emplace_back(row % 10, 1);
  from.push(rows);
  operators::Snapshot snapshot;
  std::size_t everything = SIZE_MAX;
  from.op().begin_save(snapshot);
  ASSERT_TRUE(from.op().continue_save(everything));
  std::erase_if(snapshot.groups, [](const auto& group) { return group.first % 2 == 0; });
  ASSERT_THAT(snapshot.groups.size(), testing::AllOf(testing::Gt(0), testing::Lt(10)));
  ASSERT_TRUE(to.op().load(snapshot));

  rows.resize(10);
  to.push(rows);
  const std::string_view* keys = to.op().keys_of(to.batch(rows), to.turn);
  for (int key = 0; key < 10; ++key)
    EXPECT_EQ(to.bodies.at(key), sum_row(key, operators::key_group(keys[key]) % 2 == 0 ? 1 : 11));
}

TEST(UserOperator, SummariesStandForTheirRows) {
  Node node(std::make_shared<Summing>());
  const std::unique_ptr<operators::Partial> partial = node.op().make_partial();
  node.push({{1, 100}});
  for (int round = 0; round < 2; ++round) {
    std::vector<operators::Partial::Summary> summaries;
    partial->add(node.batch({{1, 1}, {1, 2}}), node.turn);
    partial->add(node.batch({{1, 4}}), node.turn);
    partial->take(summaries);
    ASSERT_EQ(summaries.size(), 1);
    EXPECT_FALSE(node.op().merge(summaries[0].bytes.substr(1), node.turn));
    EXPECT_TRUE(node.op().merge(summaries[0].bytes, node.turn));
    node.push({});
  }
  EXPECT_THAT(node.bodies, testing::ElementsAre(sum_row(1, 100), sum_row(1, 107), sum_row(1, 114)));
}

TEST(UserOperator, TheStopFlagEndsAWait) {
  const auto launcher = std::make_shared<Summing>();
  launcher->hangs = true;
  Node node(launcher);
  node.push({{1, 1}});
  EXPECT_THAT(node.bodies, testing::IsEmpty());
  EXPECT_EQ(node.op().backlog_rows(), 1);
}

}  // namespace
}  // namespace weir::dataflow
