#include "programs/launcher.h"

#include <sys/eventfd.h>

#include <condition_variable>
#include <csignal>
#include <list>
#include <thread>

#include "programs/conversation.h"

namespace weir::programs {
namespace {

using custom::Job;
using custom::Outcome;
using Kind = Outcome::Kind;

// Between a runner and its thread.
struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Job> job;
  std::optional<Outcome> outcome;
  bool closed = false;
  Descriptor bell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};  // Rung, under the mutex, for a job or the close.
  std::atomic<bool> thread_ended = false;

  void ring() {
    eventfd_write(bell.get(), 1);
    changed.notify_all();
  }
};

class ThreadRunner final : public custom::Runner {
 public:
  ThreadRunner(std::shared_ptr<Mailbox> mailbox, std::shared_ptr<custom::Launcher> launcher)
      : launcher_(std::move(launcher)), mailbox_(std::move(mailbox)) {}
  ~ThreadRunner() override {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->closed = true;
    mailbox_->ring();
  }

  void submit(Job job) override {
    const std::lock_guard lock(mailbox_->mutex);
    mailbox_->job = std::move(job);
    mailbox_->ring();
  }

  std::optional<Outcome> take(Micros longest_wait) override {
    std::unique_lock lock(mailbox_->mutex);
    if (longest_wait > 0) {
      mailbox_->changed.wait_for(lock, std::chrono::microseconds(longest_wait),
                                 [this] { return mailbox_->outcome.has_value(); });
    }
    return std::exchange(mailbox_->outcome, std::nullopt);
  }

 private:
  std::shared_ptr<custom::Launcher> launcher_;  // It owns the thread.
  std::shared_ptr<Mailbox> mailbox_;
};

class Launcher final : public ProcessLauncher, public std::enable_shared_from_this<Launcher> {
 public:
  explicit Launcher(std::function<void()> ready) : ready_(std::move(ready)) {}

  void configure(std::span<const OperatorSettings> operators) override {
    const std::lock_guard lock(mutex_);
    programs_.clear();
    for (const OperatorSettings& each : operators) programs_[each.declaration.name] = each.program;
  }

  std::unique_ptr<custom::Runner> launch(const std::string& name, const std::string& start_request) override {
    const auto mailbox = std::make_shared<Mailbox>();
    const std::lock_guard lock(mutex_);
    std::erase_if(threads_, [](const auto& each) { return each.first->thread_ended.load(); });
    threads_.emplace_back(mailbox, [this, mailbox, name, start_request] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      pthread_setname_np(pthread_self(), "weir-operator");
      serve(*mailbox, name, start_request);
      mailbox->thread_ended = true;
    });
    return std::make_unique<ThreadRunner>(mailbox, shared_from_this());
  }

 private:
  static std::optional<Job> next_job(Mailbox& mailbox) {
    std::unique_lock lock(mailbox.mutex);
    mailbox.changed.wait(lock, [&] { return mailbox.job || mailbox.closed; });
    if (mailbox.job && mailbox.job->delay > 0)
      mailbox.changed.wait_for(lock, std::chrono::microseconds(mailbox.job->delay),
                               [&] { return mailbox.closed; });
    if (mailbox.closed) return std::nullopt;
    eventfd_t rings = 0;
    eventfd_read(mailbox.bell.get(), &rings);
    return std::exchange(mailbox.job, std::nullopt);
  }

  void serve(Mailbox& mailbox, const std::string& name, const std::string& start_request) {
    std::optional<Conversation> conversation;
    while (const std::optional<Job> job = next_job(mailbox)) {
      Outcome outcome;
      if (!conversation) {
        if (const Result<> started = start(conversation, name, start_request, mailbox); !started)
          outcome = {Kind::NotStarted, started.error().message};
      }
      if (outcome.kind == Kind::Done) outcome = work(*conversation, name, *job);
      const bool goes_on = outcome.kind == Kind::Done;
      {
        const std::lock_guard lock(mailbox.mutex);
        mailbox.outcome = std::move(outcome);
      }
      mailbox.changed.notify_all();
      if (ready_) ready_();
      if (!goes_on) break;
      conversation->idle();
    }
    if (conversation) --running_;
  }

  Result<> start(std::optional<Conversation>& conversation, const std::string& name,
                 const std::string& start_request, const Mailbox& mailbox) {
    std::optional<Program> program = find(name);
    if (!program) return fail("the configuration has no such operator");
    if (!mailbox.bell) return fail("there are too many open files to start the program");
    conversation.emplace(name, std::move(*program), mailbox.bell.get());
    if (++running_ > kMaxPrograms) return fail("{} programs are running, which is the limit", kMaxPrograms);
    return conversation->start(start_request);
  }

  Outcome work(Conversation& conversation, const std::string& name, const Job& job) {
    if (find(name) != conversation.program()) return {Kind::Outdated};
    const Instant began = monotonic_now();
    Result<std::vector<custom::Answer>> answers = conversation.exchange(job);
    if (!answers) return {Kind::Failed, answers.error().message};
    const Instant ended = monotonic_now();
    return {Kind::Done, {}, std::move(*answers), conversation.pid(), ended - began, ended};
  }

  std::optional<Program> find(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const auto found = programs_.find(name);
    return found == programs_.end() ? std::nullopt : std::optional(found->second);
  }

  std::function<void()> ready_;
  std::atomic<int> running_ = 0;
  std::mutex mutex_;
  std::map<std::string, Program> programs_;
  std::list<std::pair<std::shared_ptr<Mailbox>, std::jthread>> threads_;  // Last, to be joined first.
};

// With null for its arguments, a plugin is only loaded and looked at.
Result<> check_plugin(const OperatorSettings& settings) {
  const auto runner = make_launcher({&settings, 1})
                          ->launch(settings.declaration.name, start_request(settings.declaration, "null"));
  runner->submit({});
  std::optional<Outcome> outcome;
  while (!outcome) outcome = runner->take(kSecond);
  return outcome->kind == Kind::Done ? Result<>{} : fail("{}", outcome->error);
}

}  // namespace

std::shared_ptr<ProcessLauncher> make_launcher(std::span<const OperatorSettings> operators,
                                               std::function<void()> ready) {
  auto launcher = std::make_shared<Launcher>(std::move(ready));
  launcher->configure(operators);
  return launcher;
}

Result<> check_operators(std::span<const OperatorSettings> operators) {
  for (const OperatorSettings& each : operators) {
    const Program& program = each.program;
    Result<> checked = program.plugin.empty() ? find_executable(program.command.front(), program.folder)
                                              : check_plugin(each);
    if (checked) continue;
    checked.error().message = fmt::format("operator {}: {}", each.declaration.name, checked.error().message);
    return checked;
  }
  return {};
}

}  // namespace weir::programs
