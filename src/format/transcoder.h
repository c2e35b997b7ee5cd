#pragma once

#include <iconv.h>

#include <string>
#include <string_view>

namespace weir::format {

// Turns text in a stated encoding into UTF-8. What is not valid there becomes a byte that is not valid in
// UTF-8 either, so that the record holding it is rejected and the others are kept.
class Transcoder {
 public:
  static constexpr char kInvalidByte = '\xff';

  static bool knows(const std::string& encoding);
  explicit Transcoder(const std::string& encoding);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  // Appends to `out`. A character that `bytes` cuts in two is finished by the next call.
  void convert(std::string_view bytes, std::string& out);
  // Ends one text, and makes ready for another.
  void finish(std::string& out);

 private:
  std::string encoding_;
  iconv_t converter_;
  std::string pending_;
};

}  // namespace weir::format
