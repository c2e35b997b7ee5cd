#include "server/rules/http_stream.h"

#include "data/json_object.h"

namespace weir::server {
namespace {
constexpr std::size_t kMaxWaitingBytes = std::size_t{64} << 20;
}

net::HttpResponse json_response(std::string json, int status) {
  return {status, "application/json", std::move(json) + '\n', {}};
}

net::HttpResponse error_response(int status, const Error& error) {
  return {status, "application/json", error_line(error), {}};
}

std::string error_line(const Error& error) {
  return JsonObject()
             .add("error", error.hint.empty() ? error.message : error.message + "\n  " + error.hint)
             .add("failed", true)  // Tells it from a row with a column named error.
             .take() +
         '\n';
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
