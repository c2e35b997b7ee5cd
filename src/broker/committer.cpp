#include "broker/committer.h"

#include "base/log.h"
#include "broker/delivery.h"
#include "broker/output.h"
#include "broker/records.h"

namespace weir::broker {

void Committer::begin(State& state) {
  retrying_ = !outcome_;
  if (!retrying_) group_ = records::seal(state);
  for (const QueueRead& request : std::exchange(state.journal.reads, {})) reads_.push_back({request});
  // The rounds of many readers together should fit in the memory that queues may use.
  const Settings& settings = state.settings;
  page_bytes_ = 1 + std::min(settings.queue_memory_bytes / 8,
                             settings.total_queue_memory_bytes / 8 / (reads_.size() + 1));
}

void Committer::work() {
  outcome_ = group_.transaction.empty() ? Result<>() : store_.commit(group_.transaction);
  for (Read& read : reads_) perform(read);
  if (const Result<store::Usage> usage = store_.usage()) usage_ = *usage;
}

void Committer::perform(Read& read) {
  const auto& [session, channel, after, last] = read.request;
  Result<store::QueuePage> page = store_.read_queue(session << 8 | channel, after, page_bytes_);
  if (!page)
    return log::error("cannot read a queue from the store, and will try again: {}", page.error().message);
  if (page->through == 0) {
    if (!outcome_ || retrying_) return;  // Its records have yet to be written.
    page->through = last;
  }
  read.page = std::move(*page);
}

std::vector<std::function<void()>> Committer::finish(State& state) {
  report_commit(state);
  report_space(state);
  release_held_output(state);
  if (!state.journal.failing && (!state.journal.out_of_space || !group_.transaction.empty()))
    resume_publishers(state);
  std::erase_if(reads_, [&](const Read& read) {
    Session* session = state.find_session(read.request.session);
    if (session == nullptr) return true;
    if (!read.page) return false;
    Queue& queue = session->queue(read.request.channel);
    queue.loading = false;
    // A queue that was rewound meanwhile needs another page.
    if (queue.loaded_through() == read.request.after)
      load_page(state, *session, read.request.channel, *read.page);
    pump(state, *session);
    return true;
  });
  if (!outcome_) return {};
  return std::exchange(group_, {}).callbacks;
}

void Committer::report_commit(State& state) {
  Journal& journal = state.journal;
  if (!outcome_) {
    ++state.counts.commit_failures;
    if (!std::exchange(journal.failing, true)) {
      log::error("cannot write to the store ({}): refusing durable messages until it works again",
                 outcome_.error().message);
    }
    return;
  }
  journal.on_committed();
  if (!group_.transaction.empty()) ++state.counts.commits;
  if (!std::exchange(journal.failing, false)) return;
  log::info("the store can be written again");
  for (const auto& [id, session] : state.sessions) pump(state, *session);
}

void Committer::report_space(State& state) {
  if (!usage_) return;
  state.counts.store_bytes = usage_->bytes;
  const bool over_budget = usage_->bytes >= state.settings.store_bytes;
  const bool full = over_budget || usage_->nearly_full;
  if (full == std::exchange(state.journal.out_of_space, full)) return;
  if (full) {
    log::error("{}: refusing durable messages until there is room",
               over_budget ? "the store has reached its size limit" : "the disk is nearly full");
  } else {
    log::info("the store has room again");
  }
}

}  // namespace weir::broker
