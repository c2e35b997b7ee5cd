#include "server/rules/http_stream.h"

namespace weir::server {
namespace {
constexpr std::size_t kMaxWaitingBytes = std::size_t{64} << 20;
}

HttpStream::HttpStream(std::shared_ptr<net::HttpReply> reply, std::string first_lines)
    : reply_(std::move(reply)) {
  reply_->begin_stream({200, kJsonLines, std::move(first_lines), {}});
}

bool HttpStream::takes_more() {
  if (!ended_ && waiting_.size() > kMaxWaitingBytes) {
    waiting_ += error_line(
        {fmt::format("the client fell {} MiB behind, so the stream ends here", kMaxWaitingBytes >> 20),
         {},
         {}});
    ended_ = true;
  }
  return !ended_;
}

bool HttpStream::flush() {
  if (reply_->gone()) return false;
  if (!waiting_.empty() && reply_->write(waiting_) == net::HttpReply::Written::kYes) waiting_.clear();
  if (!ended_ || !waiting_.empty()) return true;
  reply_->end_stream();
  return false;
}

}  // namespace weir::server
