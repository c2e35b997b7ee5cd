#include "format/transcoder.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/check.h"

namespace weir::format {
namespace {
bool is_open(iconv_t converter) { return reinterpret_cast<std::intptr_t>(converter) != -1; }
}  // namespace

bool Transcoder::knows(const std::string& encoding) {
  if (encoding.empty()) return false;
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  return is_open(converter) && iconv_close(converter) == 0;
}

Transcoder::Transcoder(const std::string& encoding)
    : encoding_(encoding), converter_(iconv_open("UTF-8", encoding.c_str())) {
  WEIR_CHECK(is_open(converter_));
}

Transcoder::~Transcoder() { iconv_close(converter_); }

void Transcoder::convert(std::string_view bytes, std::string& out) {
  pending_ += bytes;
  char* from = pending_.data();
  std::size_t from_left = pending_.size();
  for (int error = E2BIG; from_left > 0 && error != EINVAL;) {
    char block[4096];
    char* to = block;
    std::size_t to_left = sizeof block;
    error = iconv(converter_, &from, &from_left, &to, &to_left) == static_cast<std::size_t>(-1) ? errno : 0;
    out.append(block, to);
    if (error != EILSEQ) continue;
    out += kInvalidByte;
    const std::size_t unit = encoding_.starts_with("utf-16") ? 2 : encoding_.starts_with("utf-32") ? 4 : 1;
    from += std::min(unit, from_left);
    from_left -= std::min(unit, from_left);
  }
  pending_.erase(0, pending_.size() - from_left);
}

void Transcoder::finish(std::string& out) {
  if (!pending_.empty()) out += kInvalidByte;
  pending_.clear();
  // A reset would keep the byte order that the last text's mark chose.
  iconv_close(converter_);
  converter_ = iconv_open("UTF-8", encoding_.c_str());
  WEIR_CHECK(is_open(converter_));
}

}  // namespace weir::format
