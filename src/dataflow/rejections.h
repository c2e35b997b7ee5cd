#pragma once

#include <array>
#include <string>
#include <vector>

#include "dataflow/source_clock.h"

namespace weir::dataflow {

struct Rejection {
  Verdict reason = Verdict::Unparsable;
  std::string detail;
  std::string origin;      // The topic or the file.
  std::uint64_t line = 0;  // In the file or the capture.
  std::string text;        // The start of the record, where it is at hand.
  Timestamp arrival = 0;

  std::string to_json() const;
};

std::string_view name_of(Verdict reason);

// A rule's rejected rows of one reason.
struct Rejected {
  static constexpr std::size_t kSamples = 5;
  std::uint64_t count = 0;
  std::vector<Rejection> first, recent;

  void add(const Rejection& rejection);
};

inline constexpr std::array kReasons = {Verdict::Unparsable, Verdict::Late, Verdict::Future};

}  // namespace weir::dataflow
