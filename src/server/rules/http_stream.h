#pragma once

#include <memory>
#include <string>

#include "server/json_response.h"

namespace weir::server {

// A streamed answer from a thread that must never wait for its client. One that falls too far behind is told
// so and cut off.
class HttpStream {
 public:
  HttpStream(std::shared_ptr<net::HttpReply> reply, std::string first_lines);

  std::string& text() { return waiting_; }
  void end() { ended_ = true; }
  // Passes on what it can. False once there will be nothing more to do.
  bool flush();
  bool is_behind() const { return !waiting_.empty(); }
  bool takes_more();

 private:
  std::shared_ptr<net::HttpReply> reply_;
  std::string waiting_;
  bool ended_ = false;
};

}  // namespace weir::server
