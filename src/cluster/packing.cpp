#include "cluster/packing.h"

#include <zstd.h>

#include <memory>

#include "base/check.h"
#include "operators/core/key.h"

namespace weir::cluster {
namespace {
constexpr int kLevel = 1;
constexpr std::uint64_t kMaxUnpackedBytes = std::uint64_t{4} << 30;
// No frame grows more than this, so a damaged header cannot ask for much memory.
constexpr std::uint64_t kMaxRatio = 40'000;
}  // namespace

std::string pack(std::string_view bytes) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string packed(1 + ZSTD_compressBound(bytes.size()), static_cast<char>(kFormatVersion));
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), &packed[1], packed.size() - 1, bytes.data(), bytes.size(), kLevel);
  WEIR_CHECK(ZSTD_isError(size) == 0);
  packed.resize(1 + size);
  return packed;
}

Result<std::string> unpack(std::string_view packed) {
  if (packed.empty()) return fail("a cluster object is empty");
  if (const auto version = static_cast<std::uint8_t>(packed.front()); version != kFormatVersion)
    return fail("a cluster object has format {}, and this version of Weir reads format {}", version,
                kFormatVersion);
  packed.remove_prefix(1);
  const std::uint64_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > std::min(kMaxUnpackedBytes, kMaxRatio * packed.size()))
    return fail("a cluster object is damaged");
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  std::string bytes(size, '\0');
  if (ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(), packed.data(), packed.size()) != size)
    return fail("a cluster object is damaged");
  return bytes;
}

std::string short_hash(std::string_view text) {
  return fmt::format("{:012x}", operators::stable_hash(text) & 0xffff'ffff'ffff);
}

}  // namespace weir::cluster
