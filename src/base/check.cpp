#include "base/check.h"

#include <cstdio>
#include <cstdlib>

namespace weir {

void abort_on_broken_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "weir: internal error at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace weir
