#include "net/curl.h"

#include <curl/curl.h>

#include "base/check.h"

namespace weir::net {

void initialise_curl() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  WEIR_CHECK(initialised == CURLE_OK);
}

CurlHandle::CurlHandle() {
  initialise_curl();
  handle_ = curl_easy_init();
  WEIR_CHECK(handle_);
  static_assert(sizeof error_ >= CURL_ERROR_SIZE);
  curl_easy_setopt(handle_, CURLOPT_ERRORBUFFER, error_);
  curl_easy_setopt(handle_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle_, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle_, CURLOPT_PROXY, "");  // Go where the user said, whatever the environment says.
  curl_easy_setopt(handle_, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(handle_, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle_, CURLOPT_USERAGENT, "weir");
  // Otherwise giving up on a host waits for its name's look-up, and every other transfer waits too.
  curl_easy_setopt(handle_, CURLOPT_QUICK_EXIT, 1L);
  // libcurl parses the system's CAs anew for each connection if it has their folder as well as their bundle.
  const char* bundle = nullptr;
  curl_easy_getinfo(handle_, CURLINFO_CAINFO, &bundle);
  if (bundle != nullptr) curl_easy_setopt(handle_, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(handle_, CURLOPT_CA_CACHE_TIMEOUT, 60L);
}

CurlHandle::~CurlHandle() {
  curl_easy_cleanup(handle_);
  curl_slist_free_all(headers_);
}

void CurlHandle::set_tls(const TlsFiles& files) {
  if (!files.ca.empty()) {
    curl_easy_setopt(handle_, CURLOPT_CAINFO, files.ca.c_str());
    curl_easy_setopt(handle_, CURLOPT_CAPATH, nullptr);  // Trust that file alone.
  }
  if (!files.cert.empty()) curl_easy_setopt(handle_, CURLOPT_SSLCERT, files.cert.c_str());
  if (!files.key.empty()) curl_easy_setopt(handle_, CURLOPT_SSLKEY, files.key.c_str());
}

void CurlHandle::set_headers(const std::vector<std::string>& lines) {
  curl_slist_free_all(std::exchange(headers_, nullptr));
  for (const std::string& line : lines) headers_ = curl_slist_append(headers_, line.c_str());
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers_);
}

void CurlHandle::set_post(std::string_view body) {
  curl_easy_setopt(handle_, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
}

int CurlHandle::status() const {
  long status = 0;
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

std::string CurlHandle::describe(int curl_code) const {
  return error_[0] != '\0' ? error_ : curl_easy_strerror(static_cast<CURLcode>(curl_code));
}

}  // namespace weir::net
