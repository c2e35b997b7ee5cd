#include "base/log.h"

#include <array>
#include <cstdio>
#include <ctime>
#include <map>
#include <mutex>
#include <utility>

namespace weir::log {
namespace {

constexpr std::size_t kMaxLineBytes = 2000;

std::string time_of_day() {
  const std::time_t seconds = wall_now() / kSecond;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool starts_c1 = byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (starts_c1) {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

bool RateLimit::admit(Instant now) {
  if (now >= period_end_) {
    period_end_ = now + kPeriod;
    admitted_ = 0;
  }
  if (admitted_ == kBurst) {
    ++suppressed_;
    return false;
  }
  ++admitted_;
  return true;
}

std::uint64_t RateLimit::take_suppressed() { return std::exchange(suppressed_, 0); }

void write(Level level, fmt::string_view format, fmt::format_args args) {
  static std::mutex mutex;
  static std::map<const char*, RateLimit> limits;
  std::unique_lock lock(mutex);
  RateLimit& limit = limits[format.data()];
  if (!limit.admit(monotonic_now())) return;
  const std::uint64_t suppressed = limit.take_suppressed();
  lock.unlock();

  std::string text = fmt::vformat(format, args);
  if (text.size() > kMaxLineBytes) text = text.substr(0, kMaxLineBytes) + "...";
  if (suppressed > 0) text += fmt::format(" ({} more like this were not logged)", suppressed);
  constexpr std::array kLabels = {"", "warning: ", "error: "};
  const std::string line =
      fmt::format("{} {}{}\n", time_of_day(), kLabels.at(static_cast<std::size_t>(level)), escape(text));
  std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace weir::log
