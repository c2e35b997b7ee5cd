#include "base/bytes.h"
#include "udp/instance.h"

namespace weir::udp {

std::string Definition::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(epoch);
  out.fixed(window.kind == offload::Window::Kind::Time);
  for (const std::uint64_t number : {window.size, window.shift, std::uint64_t{window.instances}})
    out.varint(number);
  out.fixed(ahead);
  out.text(sql);
  return bytes;
}

std::optional<Definition> Definition::decode(std::string_view bytes) {
  using Kind = offload::Window::Kind;
  ByteReader in(bytes);
  Definition read{in.fixed<std::uint64_t>(),
                  {in.fixed<bool>() ? Kind::Time : Kind::Count, in.varint(), in.varint(),
                   static_cast<std::uint32_t>(in.varint())},
                  in.fixed<Micros>(),
                  std::string(in.text())};
  const offload::Window& window = read.window;
  const auto within = [](auto number, auto most) { return number >= 1 && std::cmp_less_equal(number, most); };
  constexpr std::uint64_t kMaxOverlap = 100'000;
  const bool valid = in.ok() && within(window.size, kMaxDuration) && within(window.shift, kMaxDuration) &&
                     within(window.instances, offload::kMaxInstances) &&
                     window.size / window.shift <= kMaxOverlap && read.ahead >= 0 &&
                     read.ahead <= kMaxDuration;
  return valid ? std::optional(std::move(read)) : std::nullopt;
}

std::string Progress::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  for (const std::uint64_t number : {events, refused, rows}) out.varint(number);
  return bytes;
}

std::optional<Progress> Progress::decode(std::string_view bytes) {
  ByteReader in(bytes);
  const Progress read{in.varint(), in.varint(), in.varint()};
  return in.ok() ? std::optional(read) : std::nullopt;
}

std::vector<WindowRow> decode_rows(std::string_view body) {
  std::vector<WindowRow> rows;
  for (ByteReader in(body); !in.at_end();) {
    const WindowRow row{in.fixed<std::int64_t>(), in.fixed<std::int64_t>(), in.text()};
    if (in.ok() && row.window > kLongAgo && row.window < kNever) rows.push_back(row);
  }
  return rows;
}

std::int64_t first_open_window(const offload::Window& window, Timestamp watermark) {
  return floor_div(watermark - static_cast<std::int64_t>(window.size),
                   static_cast<std::int64_t>(window.shift)) +
         1;
}

}  // namespace weir::udp
