#include <absl/time/time.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "data/encoding.h"
#include "data/time_scanner.h"
#include "data/time_text.h"

namespace weir {
namespace {

// The name is looked up as a file, so it must not be able to leave the zone database. It may come from a
// message, and Abseil remembers every name that it is asked for, so it is asked only for the one spelling of
// a file.
bool is_zone_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
  };
  if (name.empty() || name[0] == '/' || name.find("//") != name.npos || !std::ranges::all_of(name, allowed))
    return false;
  const char* folder = std::getenv("TZDIR");
  std::error_code absent;
  return std::filesystem::is_regular_file(
      fmt::format("{}/{}", folder && *folder ? folder : "/usr/share/zoneinfo", name), absent);
}

}  // namespace

struct Zone::Rules {
  absl::TimeZone zone;
};

Result<Zone> Zone::named(std::string_view name) {
  if (equals_ignoring_case(name, "UTC") || name == "Z") return Zone();
  thread_local std::map<std::string, Zone, std::less<>> by_name;
  if (const auto known = by_name.find(name); known != by_name.end()) return known->second;
  absl::TimeZone rules;
  TimeScanner scanner(name);
  const std::optional<Micros> offset = scanner.offset();
  const bool is_offset = offset && scanner.at_end();
  if (is_offset) {
    rules = absl::FixedTimeZone(static_cast<int>(*offset / kSecond));
  } else if (!is_zone_name(name) || !absl::LoadTimeZone(std::string(name), &rules)) {
    return fail("unknown time zone '{}': use a name such as 'Europe/Berlin' or an offset such as '+01:00'",
                excerpt(name));
  }
  Zone zone;
  zone.rules_ = std::make_shared<const Rules>(Rules{rules});
  if (!is_offset) by_name.emplace(name, zone);
  return zone;
}

Timestamp Zone::to_local(Timestamp time) const {
  return rules_ ? time + rules_->zone.At(absl::FromUnixMicros(time)).offset * kSecond : time;
}

Timestamp Zone::from_local(Timestamp local) const {
  if (!rules_) return local;
  const std::int64_t seconds = floor_div(local, kSecond);
  const absl::TimeZone::TimeInfo found = rules_->zone.At(absl::CivilSecond(1970) + seconds);
  if (found.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixMicros(found.trans);
  return absl::ToUnixMicros(found.pre) + (local - seconds * kSecond);
}

}  // namespace weir
