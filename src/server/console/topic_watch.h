#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "server/console/topic_tree.h"
#include "server/server.h"

namespace weir::server {

// Keeps a TopicTree up to date from the first look at it until five minutes after the last. At other times
// the broker has no tap, and there is neither a tree nor a thread.
class TopicWatch {
 public:
  struct Seen {
    TopicTree tree{{}};
    Timestamp since = 0;
    Instant sampling_until = kLongAgo;
    bool lacks_retained = false;
  };

  explicit TopicWatch(Server& server) : server_(server) {}

  // From one thread only.
  void look(const std::function<void(const Seen&)>& read);

 private:
  void start();
  void run(const std::stop_token& stop);

  Server& server_;
  std::mutex mutex_;
  std::condition_variable_any sleep_;
  std::unique_ptr<Seen> seen_;
  Instant last_look_ = 0;
  std::jthread thread_;
};

}  // namespace weir::server
