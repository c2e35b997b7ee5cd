#include <absl/time/time.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "data/encoding.h"
#include "data/time_scanner.h"
#include "data/time_text.h"

namespace weir {
namespace {

// The name is looked up as a file, so it must not be able to leave the zone database.
bool is_zone_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '/' || c == '_' || c == '-' || c == '+';
  };
  return !name.empty() && name[0] != '/' && std::all_of(name.begin(), name.end(), allowed);
}

}  // namespace

struct Zone::Rules {
  absl::TimeZone zone;
};

Result<Zone> Zone::named(std::string_view name) {
  if (equals_ignoring_case(name, "UTC") || name == "Z") return Zone();
  absl::TimeZone rules;
  TimeScanner scanner(name);
  if (const std::optional<Micros> offset = scanner.offset(); offset && scanner.at_end()) {
    rules = absl::FixedTimeZone(static_cast<int>(*offset / kSecond));
  } else if (!is_zone_name(name) || !absl::LoadTimeZone(std::string(name), &rules)) {
    return fail("unknown time zone '{}': use a name such as 'Europe/Berlin' or an offset such as '+01:00'",
                excerpt(name));
  }
  Zone zone;
  zone.rules_ = std::make_shared<const Rules>(Rules{rules});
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
