#include "connectors/parcel.h"

#include "base/bytes.h"
#include "store/key_value.h"

namespace weir::connectors {
namespace {

constexpr std::uint8_t kParcelVersion = 1;

}  // namespace

std::string parcel_key_prefix(std::string_view rule) {
  std::string prefix;
  ByteWriter(prefix).text(rule);
  return prefix;
}

std::string parcel_key(std::string_view rule, std::uint64_t id) {
  return parcel_key_prefix(rule) + store::ordered_key(id);
}

std::string encode(const Parcel& parcel) {
  std::string stored;
  ByteWriter out(stored);
  out.fixed(kParcelVersion);
  out.text(parcel.rule);
  out.varint(parcel.id);
  out.text(parcel.run_id);
  out.text(parcel.target);
  out.fixed(static_cast<std::uint8_t>(parcel.options.index()));
  std::visit([&](const auto& options) { options.save(out); }, parcel.options);
  out.varint(parcel.rows);
  out.text(parcel.bytes);
  return stored;
}

Result<Parcel> decode_parcel(std::string_view stored) {
  ByteReader in(stored);
  if (in.fixed<std::uint8_t>() > kParcelVersion) return fail("a sink's queue was written by a newer Weir");
  Parcel parcel;
  parcel.rule = in.text();
  parcel.id = in.varint();
  parcel.run_id = in.text();
  parcel.target = in.text();
  const auto kind = in.fixed<std::uint8_t>();
  if (kind >= std::variant_size_v<SinkOptions>) return fail("a sink's queue was written by a newer Weir");
  for_each_sink_kind([&, index = 0]<typename Kind>(const Kind&) mutable {
    if (index++ == kind) parcel.options = Kind::load(in);
  });
  parcel.rows = in.varint();
  parcel.bytes = in.text();
  if (!in.ok() || !in.at_end()) return fail("an entry in a sink's queue is damaged");
  return parcel;
}

}  // namespace weir::connectors
