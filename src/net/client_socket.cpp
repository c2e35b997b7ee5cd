#include "net/client_socket.h"

#include <curl/curl.h>

namespace weir::net {
namespace {

int ask_if_cancelled(void* cancelled, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return (*static_cast<std::function<bool()>*>(cancelled))() ? 1 : 0;
}

}  // namespace

Result<std::unique_ptr<ClientSocket>> ClientSocket::connect(const Url& url, const TlsFiles& tls,
                                                            std::function<bool()> cancelled) {
  auto socket = std::make_unique<ClientSocket>();
  socket->cancelled_ = std::move(cancelled);
  void* const handle = socket->curl_.get();
  // With CONNECT_ONLY no HTTP is spoken: the scheme only chooses between TCP and TLS.
  const std::string target = (url.is_secure() ? "https://" : "http://") + url.address.text();
  curl_easy_setopt(handle, CURLOPT_URL, target.c_str());
  curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(handle, CURLOPT_SSL_ENABLE_ALPN, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, ask_if_cancelled);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &socket->cancelled_);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  socket->curl_.set_tls(tls);
  if (const CURLcode code = curl_easy_perform(handle); code != CURLE_OK) {
    return fail("{}", socket->curl_.describe(code));
  }
  curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &socket->fd_);
  if (socket->fd_ < 0) return fail("the other side closed the connection");
  return socket;
}

Result<std::size_t> ClientSocket::send(std::string_view bytes) {
  std::size_t sent = 0;
  const CURLcode code = curl_easy_send(curl_.get(), bytes.data(), bytes.size(), &sent);
  if (code != CURLE_OK && code != CURLE_AGAIN) return fail("the connection broke: {}", curl_.describe(code));
  return sent;
}

Result<std::size_t> ClientSocket::receive(std::span<char> room) {
  std::size_t received = 0;
  const CURLcode code = curl_easy_recv(curl_.get(), room.data(), room.size(), &received);
  if (code == CURLE_AGAIN) return 0;
  if (code != CURLE_OK) return fail("the connection broke: {}", curl_.describe(code));
  if (received == 0) return fail("the other side closed the connection");
  return received;
}

}  // namespace weir::net
