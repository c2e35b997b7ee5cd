#include "broker/tap.h"

#include <unordered_map>

namespace weir::broker {
namespace {
// Past this even looking up a topic stops, so that a tap's cost has a bound.
constexpr std::uint64_t kMaxLookedUpInVain = 20'000;
}  // namespace

// Its keys point into `topics_`, which never outgrows what it has reserved.
struct Tap::Index : std::unordered_map<std::string_view, Topic*> {};

Tap::Heard Tap::Heard::of(const Message& message) {
  return {std::string(message.payload.substr(0, kMaxPayloadBytes)), message.payload.size(), message.arrival,
          message.qos, message.retain};
}

Tap::Tap() : index_(std::make_unique<Index>()) {
  topics_.reserve(kMaxTopics);
  index_->reserve(kMaxTopics);
}

Tap::~Tap() = default;

void Tap::note(const Message& message) {
  if (skipped_ >= kMaxLookedUpInVain) {
    ++skipped_;
    return;
  }
  const bool has_room = copied_bytes_ < kMaxCopiedBytes;
  if (const auto known = index_->find(message.topic); known != index_->end()) {
    ++known->second->messages;
    if (has_room && copies_++ < kMaxCopies) return copy(message, known->second->last);
  } else if (has_room && topics_.size() < kMaxTopics && message.topic.size() <= kMaxTopicBytes) {
    Topic& topic = topics_.emplace_back(Topic{std::string(message.topic), 1, {}});
    index_->emplace(topic.name, &topic);
    return copy(message, topic.last);
  }
  ++skipped_;
}

void Tap::copy(const Message& message, Heard& into) {
  into = Heard::of(message);
  copied_bytes_ += into.payload.size();
}

}  // namespace weir::broker
