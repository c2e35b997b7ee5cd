#include "broker/content_match.h"

#include <algorithm>

namespace weir::broker {
namespace {

constexpr std::uint64_t kUnitsPerStep = 400'000;  // Tens of microseconds.
constexpr std::size_t kMaxPooled = 64;

}  // namespace

// One that this thread used last is still in its core's cache.
std::unique_ptr<match::DecodedMessage> DecoderPool::take() {
  const std::lock_guard lock(mutex_);
  auto found = std::find_if(free_.rbegin(), free_.rend(),
                            [](const Free& each) { return each.last_user == std::this_thread::get_id(); });
  if (found == free_.rend()) {
    if (free_.size() < kMaxPooled) return std::make_unique<match::DecodedMessage>();
    found = free_.rbegin();
  }
  auto decoded = std::move(found->decoded);
  free_.erase(std::next(found).base());
  return decoded;
}

void DecoderPool::give_back(std::unique_ptr<match::DecodedMessage> decoded) {
  const std::lock_guard lock(mutex_);
  if (free_.size() < kMaxPooled) free_.push_back({std::move(decoded), std::this_thread::get_id()});
}

ContentMatch::ContentMatch(SharedMessage message, const ContentSets& sets, DecoderPool& pool)
    : message_(std::move(message)), pool_(pool) {
  for (const auto& set : sets) parts_.push_back({set});
}

match::Task ContentMatch::begin_step(Part& part) {
  const match::FilterSet& filters = part.set->filters;
  if (!part.decoded || !filters.index().is_current(part.decoded->probe())) {
    if (part.decoded) {
      restarted_ = true;
      part.passed.clear();
    } else {
      part.decoded = pool_.take();
    }
    filters.prepare({message_->topic, message_->payload}, *part.decoded);
    part.rest = part.decoded->probe().whole();
  }
  const match::Task step = part.rest.take(1 + kUnitsPerStep / cost_factor(*message_));
  if (part.rest.cost() == 0) ++next_;
  ++part.running;
  return step;
}

void ContentMatch::end_step(Part& part, std::span<const FilterId> passed) {
  part.passed.insert(part.passed.end(), passed.begin(), passed.end());
  if (--part.running > 0 || part.rest.cost() > 0) return;
  part.set->filters.index().finish(part.passed);
  pool_.give_back(std::move(part.decoded));
}

void ContentMatch::run(Micros time, Clock clock, match::Scratch& scratch) {
  std::vector<FilterId> passed;
  std::unique_lock lock(mutex_);
  Instant now = clock();
  for (const Instant until = now + time; !is_done() && now <= until;) {
    Part& part = parts_[next_];
    const match::Task step = begin_step(part);
    lock.unlock();
    passed.clear();
    part.set->filters.index().run(part.decoded->probe(), step, scratch, passed);
    lock.lock();
    end_step(part, passed);
    const Instant began = std::exchange(now, clock());
    part.spent += now - began;
  }
}

}  // namespace weir::broker
