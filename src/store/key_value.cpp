#include "store/key_value.h"

namespace weir::store {

Change Change::erase_prefix(std::string space, const std::string& prefix) {
  return erase_range(std::move(space), prefix, prefix_end(prefix));
}

std::string prefix_end(std::string prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (!prefix.empty()) prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

std::string ordered_key(std::uint64_t number) {
  std::string key;
  for (int shift = 56; shift >= 0; shift -= 8) key.push_back(static_cast<char>(number >> shift));
  return key;
}

}  // namespace weir::store
