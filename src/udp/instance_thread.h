#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "udp/instance.h"

namespace weir::udp {

// Messages one after another, as they pass between threads.
class MessageList {
 public:
  void add(const offload::Message& message);
  void append(const MessageList& more) { bytes_ += more.bytes_; }
  std::size_t bytes() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  void clear() { bytes_.clear(); }
  // Their bodies point into this.
  void read(std::vector<offload::Message>& into) const;

 private:
  std::string bytes_;
};

// An InstanceHost in this process.
class InstanceThread {
 public:
  // `answered` is called on the thread, when take_replies() has something.
  explicit InstanceThread(std::function<void()> answered);
  ~InstanceThread();

  // Empties the list.
  void give(MessageList& messages);
  MessageList take_replies();
  // What it has been given and has not yet answered.
  std::size_t backlog_bytes();

 private:
  void run();

  std::function<void()> answered_;
  std::mutex mutex_;
  std::condition_variable wake_;
  MessageList waiting_, replies_;
  std::size_t in_hand_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weir::udp
