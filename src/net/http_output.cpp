#include "net/http_output.h"

#include "base/check.h"

namespace weir::net {

std::shared_ptr<HttpReply> HttpOutput::reply_for(std::shared_ptr<HttpOutput> output) {
  HttpOutput* const shared = output.get();
  return {shared, [owner = std::move(output)](HttpOutput* last) {
            last->send({.status = 500, .body = "the request was dropped\n"});
            last->end_stream();
          }};
}

std::string HttpOutput::head_of(const HttpResponse& response, std::string_view length_field) const {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\nConnection: {}\r\n{}",
      response.status, http_status_text(response.status), response.content_type,
      framing_.keep_alive ? "keep-alive" : "close", length_field);
  for (const auto& [name, value] : response.headers) {
    WEIR_CHECK(value.find_first_of("\r\n") == std::string::npos);
    head += fmt::format("{}: {}\r\n", name, value);
  }
  return head + "\r\n";
}

void HttpOutput::append(std::string_view bytes) {
  if (waiting_.empty()) wake_();
  waiting_ += bytes;
}

void HttpOutput::append_chunk(std::string_view bytes) {
  if (bytes.empty() || !framing_.with_body) return;
  if (framing_.chunked) append(fmt::format("{:x}\r\n", bytes.size()));
  append(bytes);
  if (framing_.chunked) append("\r\n");
}

void HttpOutput::send(const HttpResponse& response) {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kUnanswered) return;
  stage_ = Stage::kComplete;
  append(head_of(response, fmt::format("Content-Length: {}\r\n", response.body.size())));
  if (framing_.with_body) append(response.body);
}

void HttpOutput::begin_stream(const HttpResponse& head) {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kUnanswered) return;
  stage_ = Stage::kStreaming;
  append(head_of(head, framing_.chunked ? "Transfer-Encoding: chunked\r\n" : ""));
  append_chunk(head.body);
}

HttpReply::Written HttpOutput::write(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kStreaming) return Written::kGone;
  if (!has_room()) return Written::kFull;
  append_chunk(bytes);
  return Written::kYes;
}

bool HttpOutput::write_waiting(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [this] { return stage_ != Stage::kStreaming || has_room(); });
  if (stage_ != Stage::kStreaming) return false;
  append_chunk(bytes);
  return true;
}

void HttpOutput::end_stream() {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kStreaming) return;
  stage_ = Stage::kComplete;
  append(framing_.chunked && framing_.with_body ? "0\r\n\r\n" : "");
  drained_.notify_all();
}

bool HttpOutput::gone() const {
  const std::lock_guard lock(mutex_);
  return stage_ == Stage::kGone;
}

void HttpOutput::on_gone(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (stage_ == Stage::kComplete) return;
  if (stage_ != Stage::kGone) return on_gone_.swap(callback);
  lock.unlock();
  callback();
}

bool HttpOutput::take(std::string& out) {
  const std::lock_guard lock(mutex_);
  out = std::exchange(waiting_, {});
  drained_.notify_all();
  return stage_ == Stage::kComplete;
}

void HttpOutput::close() {
  std::unique_lock lock(mutex_);
  const bool was_complete = stage_ == Stage::kComplete;
  if (!was_complete) stage_ = Stage::kGone;
  waiting_ = std::string();
  wake_ = nullptr;
  const std::function<void()> callback = std::exchange(on_gone_, nullptr);
  drained_.notify_all();
  lock.unlock();
  if (callback && !was_complete) callback();
}

}  // namespace weir::net
