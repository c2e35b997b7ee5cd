#pragma once

#include <cstring>
#include <functional>
#include <span>

#include "offload/ebpf/program/abi.h"
#include "offload/plan.h"

struct bpf_object;

namespace weir::offload {

// One of the program's maps.
class Table {
 public:
  Table() = default;
  // `what` names its entries in errors.
  Table(const bpf_object& object, const char* name, std::string what);

  int fd() const { return fd_; }
  // An error names the limit, if that is the cause.
  Result<void> put(const void* key, const void* value) const;
  bool get(const void* key, void* value, bool locked = false) const;
  bool erase(const void* key) const;
  // These two are for a table with weir_pair keys. The first returns how many it erased.
  std::size_t erase_all(std::span<const weir_pair> keys) const;
  void for_each(const std::function<void(const weir_pair& key, const void* value)>& visit) const;
  // What the kernel says that it takes.
  std::uint64_t bytes() const;

 private:
  int fd_ = -1;
  std::uint32_t capacity_ = 0, value_bytes_ = 0;
  std::string what_;
};

// The plan's parts as the maps hold them.
weir_action to_entry(const Action& action);
weir_stream to_entry(const Stream& stream);
weir_port to_entry(const Plan& plan);
weir_transitions to_entry(const Pattern& pattern, std::size_t symbol);

}  // namespace weir::offload
