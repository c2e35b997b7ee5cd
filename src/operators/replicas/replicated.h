#pragma once

#include <atomic>
#include <deque>

#include "operators/replicas/key_group.h"

namespace weir::operators {

// A keyed operator as a splitter, replicas and a merger. The splitter and the merger are on the plan's
// thread; a replica is a set of key groups on a worker. It gives the same rows in the same order with any
// number of replicas, whenever groups move, and with no workers at all.
class Replicated final : public Operator {
 public:
  using Factory = std::function<OperatorPtr()>;  // Of a KeyedOperator.
  explicit Replicated(Factory factory);
  ~Replicated() override;

  // Until it has workers it does the work itself. With `waits`, it gives a batch's output before it returns.
  void use_workers(Workers* workers);
  void set_waits(bool waits) { waits_ = waits; }

  // Passes on the output of the batches that are done, in their order. With `all`, waits for every one.
  void collect(Turn& turn, bool all);
  bool is_busy() const { return !jobs_.empty(); }
  std::size_t backlog_rows() const { return backlog_rows_; }
  // How long the oldest batch that is not done has waited.
  Micros backlog_age() const;

  std::size_t replicas() const { return std::max<std::size_t>(1, leases_.size()); }
  std::span<const std::uint16_t, kKeyGroups> owners() const { return owners_; }
  // Each group's new owner is below `replicas`. Rows go to it at once; those of a group that moves wait,
  // alone, until its old owner has finished what it had of that group.
  void rescale(std::size_t replicas, std::span<const std::uint16_t, kKeyGroups> owners);
  Load take_load();
  // An instance that has seen no row, and those of the key groups, once their workers have left them alone.
  const KeyedOperator& model() const { return *model_; }
  std::vector<const KeyedOperator*> instances() const;

  void prune(ColumnList& columns, const ColumnNames& names) override;
  std::string describe(const ColumnNames& names) const override { return model_->describe(names); }
  std::string limit_message() const override {
    return "in each of its 256 key groups, " + model_->limit_message();
  }
  std::size_t held() const override;
  void finish(const Ending& ending, Turn& turn) override;
  Timestamp next_due() const override;

  // These three need it not to be busy.
  void resume(Timestamp clock) override;
  void begin_save(Snapshot& into) override;
  bool load(const Snapshot& snapshot) override;
  bool continue_save(std::size_t& budget) override;
  bool stateful() const override { return true; }

 private:
  // What the splitter knows of a group. Only `state` is touched by workers.
  struct Group {
    std::unique_ptr<KeyGroup> state;
    std::size_t worker = 0;           // Where its posted tasks are.
    std::uint32_t posted = 0;         // Tasks at that worker.
    std::uint32_t parked = 0;         // Tasks that wait for those.
    std::uint32_t unmerged_rows = 0;  // While there are any, its timers are not known.
    Timestamp earliest_timer = kNever;
    std::size_t held = 0;
    bool saving = false;
  };
  // A job's tasks for one worker.
  struct Part {
    enum class Stage : std::uint8_t { Parked, Posted, Noted };
    std::size_t worker = 0;
    Stage stage = Stage::Posted;
    std::vector<GroupTask> tasks;
    std::vector<Produced> produced;
    std::atomic<bool> done = false;
  };
  struct Job {
    SharedBatch batch;
    std::vector<std::shared_ptr<Part>> parts;
    Timestamp watermark = kLongAgo;
    Timestamp arrival = 0;
  };

  void process(const Batch& batch, Timestamp watermark, Turn& turn) override;
  void split(const Batch& batch, Timestamp horizon, Timestamp watermark, Turn& turn);
  std::vector<GroupTask> make_tasks(const Batch& batch, Timestamp horizon, Turn& turn);
  Group& group(std::uint16_t index);
  void measure_arrivals(std::size_t rows);
  void post(const std::shared_ptr<Job>& job, const std::shared_ptr<Part>& part, Turn& turn);
  void note_done(Part& part);
  void post_parked(Turn& turn);
  void absorb(const GroupTask& task);
  void take_snapshot(Group& group);
  void merge(Job& job, Turn& turn);
  void wait_for_workers() const;

  Factory factory_;
  std::unique_ptr<KeyedOperator> model_;  // Sees no row.
  ColumnNames names_;
  ColumnList wanted_, inputs_;

  std::map<std::uint16_t, Group> groups_;  // Those that have had a key.
  std::array<std::uint16_t, kKeyGroups> owners_{};
  Workers* workers_ = nullptr;
  std::vector<std::size_t> leases_;
  bool waits_ = false;

  std::deque<std::shared_ptr<Job>> jobs_;
  std::size_t backlog_rows_ = 0;
  std::size_t parked_parts_ = 0;
  Snapshot* saving_ = nullptr;
  std::unique_ptr<Load> load_;
  std::int64_t last_arrival_ns_ = 0;
};

}  // namespace weir::operators
