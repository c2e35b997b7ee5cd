#include "connectors/bridge_record.h"

#include "base/bytes.h"

namespace weir::connectors {
namespace {

constexpr std::uint8_t kVersion = 1;

}  // namespace

std::string encode(const BridgeRecord& record) {
  std::string stored;
  ByteWriter out(stored);
  out.fixed(kVersion);
  out.text(record.link);
  for (const auto* filters : {&record.subscribed, &record.retained_sent}) {
    out.varint(filters->size());
    for (const std::string& filter : *filters) out.text(filter);
  }
  return stored;
}

Result<BridgeRecord> decode_bridge_record(std::string_view stored) {
  ByteReader in(stored);
  if (in.fixed<std::uint8_t>() > kVersion) return fail("a bridge's state was written by a newer Weir");
  BridgeRecord record;
  record.link = in.text();
  for (auto* filters : {&record.subscribed, &record.retained_sent}) {
    filters->resize(in.count());
    for (std::string& filter : *filters) filter = in.text();
  }
  if (!in.ok()) return fail("a bridge's stored state is damaged");
  return record;
}

}  // namespace weir::connectors
