#pragma once

#include <algorithm>

#include "base/bytes.h"
#include "base/stored_ranges.h"
#include "plan/source.h"

namespace weir::dataflow {

enum class Verdict : std::uint8_t { OnTime, Unparsable, Late, Future };

// What time a source thinks it is. `now` is on the scale of arrival times.
class SourceClock {
 public:
  // A live clock runs on between rows; any other is the highest event time so far.
  SourceClock(const plan::TimeRules& rules, bool live)
      : lateness_(rules.lateness),
        ahead_(rules.ahead.value_or(kMaxDuration * 4)),
        live_(live),
        runs_(live && rules.advances_when_idle) {}
  // For a live source whose event time is arrival time, which needs no row to know it.
  void follow_arrivals() { highest_ = highest_arrival_ = 0; }

  Verdict admit(Timestamp time, Timestamp arrival, Timestamp now) {
    if (time > arrival + ahead_) return Verdict::Future;
    const bool late = time < watermark(now);
    latest_row_ = std::max(latest_row_, time);
    if (const Timestamp credible = live_ ? std::min(time, arrival) : time; credible > highest_) {
      highest_ = credible;
      highest_arrival_ = arrival;
    }
    return late ? Verdict::Late : Verdict::OnTime;
  }

  bool started() const { return highest_ != kLongAgo; }
  bool runs() const { return runs_; }
  // Never goes back.
  Timestamp read(Timestamp now) {
    if (!live_ || !started()) return reading_ = highest_;
    return reading_ =
               std::max(reading_, runs_ ? highest_ + (now - highest_arrival_) : std::min(highest_, now));
  }
  Timestamp watermark(Timestamp now) { return started() ? read(now) - lateness_ : kLongAgo; }
  // The first `now` at which the watermark is at least that, if no row comes.
  Timestamp when_watermark_reaches(Timestamp watermark) const {
    const Timestamp reading = watermark + lateness_;
    if (watermark >= kNever || !started()) return kNever;
    if (reading <= reading_) return kLongAgo;
    if (runs_) return highest_arrival_ + (reading - highest_);
    return reading <= highest_ ? reading : kNever;
  }
  Timestamp last_time_seen(Timestamp now) { return std::max(read(now), latest_row_); }

  // The system's clock has been put back.
  void rewind(Timestamp now) {
    for (Timestamp* time : {&highest_, &highest_arrival_, &latest_row_}) *time = std::min(*time, now);
    reading_ = kLongAgo;
  }

  void save(ByteWriter& out) const {
    for (const Timestamp time : {highest_, highest_arrival_, reading_, latest_row_}) out.fixed(time);
  }
  void load(ByteReader& in) {
    highest_ = read_moment(in, kLongAgo);
    highest_arrival_ = read_moment(in);
    reading_ = as_watermark(in.fixed<Timestamp>());
    latest_row_ = read_moment(in, kLongAgo);
  }

 private:
  Micros lateness_;
  Micros ahead_;
  bool live_;
  bool runs_;
  Timestamp highest_ = kLongAgo;
  Timestamp highest_arrival_ = 0;
  Timestamp reading_ = kLongAgo;
  Timestamp latest_row_ = kLongAgo;
};

}  // namespace weir::dataflow
