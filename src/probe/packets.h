#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/binary_layout.h"

namespace weir::probe {

using Nanos = std::int64_t;

// What the probe sends: the fields of a layout, if there is one, then a tag and a sequence number.
class Packets {
 public:
  static constexpr std::size_t kTagBytes = 16;

  // Each of `values` is NAME=7, NAME=0..99, NAME=seq or NAME=now. A `size` of 0 asks for the usual one.
  static Result<Packets> make(std::string_view layout, std::span<const std::string> values, std::size_t size);

  // Packets of any other run are no longer recognised.
  void start_run(std::uint64_t run_id);
  // Valid until the next call.
  std::string_view packet(std::uint32_t sequence, Timestamp now);
  // The tag is searched for, since what is under test may add bytes on either side.
  std::optional<std::uint64_t> sequence_in(std::string_view received) const;

  std::size_t size() const { return bytes_.size(); }

 private:
  struct Filler {
    format::BinaryField field;
    bool is_time = false;
    std::int64_t first = 0;
    std::uint64_t period = 0;  // After so many packets the value is `first` again; 0 for never.
  };
  static Result<Filler> read_filler(const format::BinaryLayout& layout, std::string_view text);

  std::vector<Filler> fillers_;
  std::uint32_t tag_offset_ = 0;
  std::string bytes_;
};

}  // namespace weir::probe
