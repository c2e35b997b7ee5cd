#pragma once

#include <string>
#include <vector>

#include "base/file.h"

namespace weir::offload {

// A program at an interface's tc ingress, until this is destroyed. One process at a time has an interface.
class Hook {
 public:
  // Replaces what a process that has crashed left there.
  static Result<Hook> attach(const std::string& interface, int program);
  Hook(Hook&&) = default;
  ~Hook();

  // False once the interface has gone, or someone else has removed the program.
  bool is_in_place() const;

 private:
  Hook(int index, Descriptor claim) : index_(index), claim_(std::move(claim)) {}

  int index_;
  Descriptor claim_;
};

// Removes the program that a crashed process left, and returns whether there was one.
Result<bool> remove_leftover(const std::string& interface);
// The same for every interface where it can be done. Returns their names.
std::vector<std::string> remove_leftovers();

}  // namespace weir::offload
