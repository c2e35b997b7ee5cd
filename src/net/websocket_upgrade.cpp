#include "net/websocket_upgrade.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/websocket/rfc6455.hpp>

namespace weir::net {
namespace {

namespace http = boost::beast::http;

std::string accept_key(const std::string& key) {
  const std::string salted = key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(salted.data()), salted.size(), digest.data());
  std::array<unsigned char, 2 * SHA_DIGEST_LENGTH> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), digest.data(), digest.size())};
}

}  // namespace

Result<std::string> accept_websocket(std::string_view request) {
  http::request_parser<http::empty_body> parser;
  parser.header_limit(static_cast<std::uint32_t>(request.size()));
  boost::system::error_code error;
  parser.put(boost::asio::const_buffer(request.data(), request.size()), error);
  const auto& head = parser.get();
  const std::string key(head[http::field::sec_websocket_key]);
  if (error || !boost::beast::websocket::is_upgrade(head) || key.empty())
    return fail("the request is not a WebSocket upgrade");
  if (head[http::field::sec_websocket_version] != "13") return fail("the WebSocket version is not 13");

  std::string protocol;
  for (const auto& offered : http::token_list(head[http::field::sec_websocket_protocol])) {
    if (offered == "mqtt" || offered == "mqttv3.1")
      protocol = "Sec-WebSocket-Protocol: " + std::string(offered) + "\r\n";
    if (offered == "mqtt") break;
  }
  return fmt::format(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Accept: {}\r\n{}\r\n",
      accept_key(key), protocol);
}

}  // namespace weir::net
