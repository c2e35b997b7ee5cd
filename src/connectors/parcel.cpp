#include "connectors/parcel.h"

#include "base/bytes.h"
#include "store/key_value.h"

namespace weir::connectors {
namespace {

constexpr std::uint8_t kParcelVersion = 1;

void write_options(ByteWriter& out, const FileSinkOptions& options) {
  out.text(options.header);
  out.varint(options.rotate_size);
  out.varint(options.rotate_every);
  out.varint(options.keep_files);
  out.varint(options.keep_for);
}

FileSinkOptions read_file_options(ByteReader& in) {
  FileSinkOptions options;
  options.header = in.text();
  options.rotate_size = in.varint();
  options.rotate_every = static_cast<Micros>(in.varint());
  options.keep_files = in.varint();
  options.keep_for = static_cast<Micros>(in.varint());
  return options;
}

void write_options(ByteWriter& out, const HttpSinkOptions& options) {
  out.varint(options.headers.size());
  for (const auto& [name, value] : options.headers) {
    out.text(name);
    out.text(value);
  }
  out.text(options.content_type);
  out.varint(options.timeout);
}

HttpSinkOptions read_http_options(ByteReader& in) {
  HttpSinkOptions options;
  options.headers.resize(in.count());
  for (auto& [name, value] : options.headers) {
    name = in.text();
    value = in.text();
  }
  options.content_type = in.text();
  options.timeout = static_cast<Micros>(in.varint());
  return options;
}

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
  out.fixed(parcel.is_for_file());
  std::visit([&](const auto& options) { write_options(out, options); }, parcel.options);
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
  parcel.options = in.fixed<bool>() ? SinkOptions(read_file_options(in)) : SinkOptions(read_http_options(in));
  parcel.rows = in.varint();
  parcel.bytes = in.text();
  if (!in.ok() || !in.at_end()) return fail("an entry in a sink's queue is damaged");
  return parcel;
}

}  // namespace weir::connectors
