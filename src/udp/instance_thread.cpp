#include "udp/instance_thread.h"

#include <pthread.h>

#include "base/bytes.h"

namespace weir::udp {

void MessageList::add(const offload::Message& message) {
  ByteWriter(bytes_).varint(message.body.size() + offload::kTrailerBytes);
  offload::append_message(message, bytes_);
}

void MessageList::read(std::vector<offload::Message>& into) const {
  into.clear();
  for (ByteReader in(bytes_); !in.at_end();) {
    if (const std::optional<offload::Message> message = offload::parse_message(in.text()))
      into.push_back(*message);
  }
}

InstanceThread::InstanceThread(std::function<void()> answered)
    : answered_(std::move(answered)), thread_([this] { run(); }) {
  pthread_setname_np(thread_.native_handle(), "weir-instance");
}

InstanceThread::~InstanceThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void InstanceThread::give(MessageList& messages) {
  if (messages.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    waiting_.append(messages);
  }
  messages.clear();
  wake_.notify_one();
}

MessageList InstanceThread::take_replies() {
  const std::lock_guard lock(mutex_);
  return std::exchange(replies_, {});
}

std::size_t InstanceThread::backlog_bytes() {
  const std::lock_guard lock(mutex_);
  return waiting_.bytes() + in_hand_;
}

void InstanceThread::run() {
  InstanceHost host;
  MessageList taken, replies;
  std::vector<offload::Message> messages;
  const offload::Emit reply = [&](const offload::Message& message) { replies.add(message); };
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !waiting_.empty(); });
    if (stopping_) return;
    std::swap(taken, waiting_);
    in_hand_ = taken.bytes();
    lock.unlock();
    taken.read(messages);
    host.handle(messages, wall_now(), reply);
    taken.clear();
    lock.lock();
    in_hand_ = 0;
    if (replies.empty()) continue;
    replies_.append(replies);
    replies.clear();
    answered_();
  }
}

}  // namespace weir::udp
