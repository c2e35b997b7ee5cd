#pragma once

namespace weir {
[[noreturn]] void abort_on_broken_invariant(const char* condition, const char* file, int line);
}

// For invariants only, and on in every build. Bad input returns a Result instead.
#define WEIR_CHECK(...)                 \
  (__builtin_expect(!!(__VA_ARGS__), 1) \
       ? void()                         \
       : ::weir::abort_on_broken_invariant(#__VA_ARGS__, __FILE_NAME__, __LINE__))
