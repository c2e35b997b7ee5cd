#include "programs/conversation.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/log.h"
#include "base/size.h"
#include "base/text.h"
#include "data/encoding.h"

namespace weir::programs {
namespace {

using custom::Answer;
using Expects = custom::Job::Expects;

constexpr std::size_t kReadBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxLoggedBytes = 1000;
constexpr std::size_t kMaxJobAnswerBytes = std::size_t{256} << 20;
constexpr Micros kTimeToExit = kSecond;
// Loading an interpreter and its libraries may take far longer than any row.
constexpr Micros kLeastTimeToStart = 10 * kSecond;

// As read(), but to the end of a string.
ssize_t append_from(const Descriptor& from, std::string& to) {
  std::array<char, kReadBytes> bytes;  // NOLINT(*-member-init)
  const ssize_t count = read(from.get(), bytes.data(), bytes.size());
  if (count > 0) to.append(bytes.data(), static_cast<std::size_t>(count));
  return count;
}

}  // namespace

Conversation::~Conversation() {
  child_.end(kTimeToExit);
  read_errors();
}

Result<> Conversation::start(const std::string& request) {
  // A plugin has a process to itself, so it can do no more harm than a program.
  const std::vector<std::string> host{"/proc/self/exe", "plugin", program_.plugin};
  WEIR_TRY(child_.start(program_.plugin.empty() ? program_.command : host, program_.folder));
  const Micros timeout = std::exchange(program_.timeout, std::max(program_.timeout, kLeastTimeToStart));
  const auto answers = exchange({request, {Expects::Rows}});
  program_.timeout = timeout;
  const Answer answer = WEIR_TRY(answers).front();
  if (!answer.error.empty()) return give_up("refused to start: " + answer.error);
  if (answer.protocol == custom::kProtocolVersion) return {};
  if (answer.protocol == 0)
    return give_up(fmt::format("must answer \"start\" with {{\"protocol\": {}}}", custom::kProtocolVersion));
  return give_up(fmt::format("speaks protocol version {}, and this Weir speaks version {}", answer.protocol,
                             custom::kProtocolVersion));
}

Result<std::vector<Answer>> Conversation::exchange(const custom::Job& job) {
  Progress progress{job};
  if (const Result<> talked = talk(progress); !talked) return give_up(talked.error().message);
  return std::move(progress.answers);
}

Failure Conversation::give_up(const std::string& what) {
  child_.end(0);
  read_errors();
  return fail("the {} {}{}{}", program_.plugin.empty() ? "program" : "plugin", what,
              last_words_.empty() ? "" : "; it last said: ", last_words_);
}

Result<> Conversation::talk(Progress& progress) {
  const custom::Job& job = progress.job;
  last_words_.clear();
  // Answers are known only by their order, so a line too many must not pass for the next one.
  read_output();
  if (!trim(output_).empty())
    return fail("wrote a line that nothing had asked for: {}", excerpt(trim(output_)));

  Instant deadline = monotonic_now() + program_.timeout;
  while (progress.answered < job.expects.size()) {
    if (progress.written < job.lines.size()) {
      const std::string_view rest = std::string_view(job.lines).substr(progress.written);
      const ssize_t count = write(child_.input.get(), rest.data(), rest.size());
      if (count >= 0) progress.written += static_cast<std::size_t>(count);
      if (count < 0 && errno == EPIPE) progress.written = job.lines.size();  // Its output will end too.
    }
    std::array<pollfd, 4> watched{
        {{child_.output.get(), POLLIN, 0},
         {child_.errors.get(), POLLIN, 0},
         {progress.written < job.lines.size() ? child_.input.get() : -1, POLLOUT, 0},
         {interrupt_, POLLIN, 0}}};
    const Micros left = std::max<Micros>(0, deadline - monotonic_now());
    poll(watched.data(), watched.size(), static_cast<int>(left / kMillisecond + 1));
    if (watched[3].revents != 0) return fail("was stopped");
    if (watched[1].revents != 0) read_errors();
    const bool ended = watched[0].revents != 0 && !read_output();
    const std::size_t before = progress.answered;
    WEIR_TRY(take_lines(progress));
    if (ended && progress.answered < job.expects.size()) {
      const std::string how = child_.end(kTimeToExit);
      return fail("{}", how.empty() ? "closed its standard output" : how);
    }
    if (progress.answered > before) deadline = monotonic_now() + program_.timeout;
    if (monotonic_now() < deadline) continue;
    return fail("gave no answer within its timeout of {}{}", format_duration(program_.timeout),
                program_.plugin.empty() ? " (each must end with a newline, and be flushed)" : "");
  }
  return {};
}

bool Conversation::read_output() { return append_from(child_.output, output_) != 0; }

Result<> Conversation::take_lines(Progress& progress) {
  const auto too_long = [&] {
    return fail("wrote a line longer than its max_line of {}", format_size(program_.max_line));
  };
  std::size_t start = 0;
  for (std::size_t end = output_.find('\n', searched_); end != std::string::npos;
       end = output_.find('\n', start)) {
    if (end - start > program_.max_line) return too_long();
    const std::string_view line = trim(std::string_view(output_).substr(start, end - start));
    start = end + 1;
    if (!line.empty()) WEIR_TRY(take_answer(line, progress));
  }
  output_.erase(0, start);
  searched_ = output_.size();
  return output_.size() > program_.max_line ? too_long() : Result<>{};
}

Result<> Conversation::take_answer(std::string_view line, Progress& progress) {
  arena_.reset();
  Answer answer = WEIR_TRY(custom::parse_answer(line, program_.max_rows, arena_));
  if (progress.answered == progress.job.expects.size())
    return fail("wrote a line that nothing had asked for: {}", excerpt(line));
  const Expects expected = progress.job.expects[progress.answered++];
  if (expected == Expects::Consent && !answer.error.empty())
    return fail("could not restore a state: {}", answer.error);
  if (expected == Expects::State && !answer.error.empty())
    return fail("could not take a snapshot: {}", answer.error);
  if (expected == Expects::State && !answer.has_state) return fail("answered \"snapshot\" with no \"state\"");
  if (expected == Expects::Nothing || expected == Expects::Consent) return {};
  progress.kept_bytes += line.size();
  if (progress.kept_bytes > std::max<std::size_t>(kMaxJobAnswerBytes, 2 * program_.max_line))
    return fail("gave more than {} for one batch of rows", format_size(kMaxJobAnswerBytes));
  progress.answers.push_back(std::move(answer));
  return {};
}

void Conversation::read_errors() {
  if (!child_.errors) return;
  const bool ended = append_from(child_.errors, errors_) == 0;
  if (ended) child_.errors = Descriptor();
  if (ended || errors_.size() > kReadBytes) errors_ += '\n';
  std::size_t start = 0;
  for (std::size_t end = errors_.find('\n'); end != std::string::npos; end = errors_.find('\n', start)) {
    const std::string_view line = trim(std::string_view(errors_).substr(start, end - start));
    start = end + 1;
    if (line.empty()) continue;
    last_words_ = excerpt(line, kMaxLoggedBytes);
    log::info("operator {} says: {}", name_, last_words_);
  }
  errors_.erase(0, start);
}

void Conversation::idle() {
  while (true) {
    std::array<pollfd, 2> watched{{{interrupt_, POLLIN, 0}, {child_.errors.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) return;
    read_errors();
  }
}

}  // namespace weir::programs
