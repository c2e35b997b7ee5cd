#pragma once

#include <atomic>
#include <future>
#include <map>

#include "mesh/network.h"
#include "mesh/settings.h"
#include "mesh/worker.h"

namespace weir::mesh {

struct Reply {
  enum class Status : std::uint8_t { kAnswered, kNobodyListens, kNotFound, kFailed };

  Status status = Status::kFailed;
  std::string bytes;  // If it failed, why.
  // These two come with a direct get.
  std::string subject;
  std::uint64_t sequence = 0;
};

struct Incoming {
  std::string_view subject;
  std::string_view reply_to;
  std::string_view bytes;
};

struct Traffic {
  std::atomic<std::uint64_t> sent = 0;  // Payload bytes.
  std::atomic<std::uint64_t> received = 0;
};

// A connection to the first of some NATS servers that answers, which returns to the first when it can. It
// keeps nothing back while it is down, so nothing stale is sent later. Any thread may use it.
class Connection {
 public:
  using Headers = std::vector<std::pair<const char*, std::string>>;
  using Urls = std::function<std::vector<std::string>()>;

  struct State {
    std::string url;    // Empty while it is down.
    std::string error;  // Why it is.
    bool refused = false;
    std::uint64_t generation = 0;  // Rises each time that it connects.
  };

  // A request on its way.
  class Pending {
   public:
    bool comes_by(Instant deadline) const;
    Reply wait(Instant deadline);

   private:
    friend class Connection;
    std::future<Reply> reply_;
    std::unique_ptr<Listening> registration_;
  };

  Connection(const Settings& settings, Urls urls, Traffic& traffic);
  ~Connection();

  // Until the first attempt at each server has been made, or the deadline.
  void await_attempt(Instant deadline);
  State state() const;

  bool publish(const std::string& subject, std::string_view bytes);
  // Each subscription has a thread. It must end before the connection does.
  std::unique_ptr<Listening> subscribe(const std::string& subject,
                                       std::function<void(const Incoming&)> handler);
  Pending send(const std::string& subject, std::string_view bytes, const Headers& headers = {});
  Reply request(const std::string& subject, std::string_view bytes, Micros timeout,
                const Headers& headers = {}) {
    return send(subject, bytes, headers).wait(monotonic_now() + timeout);
  }

  // One request over a connection made for it. Nothing if that server does not take the connection.
  static std::optional<Reply::Status> probe(const Settings& settings, const std::string& url,
                                            const std::string& subject);

 private:
  struct Link;

  std::shared_ptr<Link> link() const;
  Micros maintain();
  void adopt(const std::shared_ptr<Link>& link, State state);
  std::unique_ptr<Listening> subscribe_raw(const std::string& subject, std::function<void(void*)> handler);
  void on_reply(void* message);

  const Settings& settings_;
  Urls urls_;
  Traffic& traffic_;
  std::string inbox_;

  mutable std::mutex mutex_;
  std::condition_variable attempted_;
  bool has_attempted_ = false;
  State state_;
  std::shared_ptr<Link> link_;
  std::uint64_t last_request_ = 0;
  std::map<std::uint64_t, std::promise<Reply>> requests_;

  std::mutex subscribing_;  // Taken before mutex_.
  std::map<std::uintptr_t, std::string> subjects_;

  Instant next_return_ = 0;
  std::unique_ptr<Listening> replies_;
  Worker worker_;
};

}  // namespace weir::mesh
