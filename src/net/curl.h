#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/tls_context.h"

struct curl_slist;

namespace weir::net {

// Call before any other use of libcurl; a CurlHandle does so itself.
void initialise_curl();

// A libcurl easy handle that speaks only HTTP and HTTPS, follows no redirect, and verifies certificates.
class CurlHandle {
 public:
  CurlHandle();
  CurlHandle(const CurlHandle&) = delete;
  CurlHandle& operator=(const CurlHandle&) = delete;
  ~CurlHandle();

  void* get() const { return handle_; }

  void set_tls(const TlsFiles& files);
  // Each is "Name: value".
  void set_headers(const std::vector<std::string>& lines);
  // `body` must outlive the transfer.
  void set_post(std::string_view body);

  // Of the last transfer.
  int status() const;
  std::string describe(int curl_code) const;

 private:
  void* handle_;
  curl_slist* headers_ = nullptr;
  char error_[256] = {};
};

}  // namespace weir::net
