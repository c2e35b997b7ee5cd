#pragma once

#include <tuple>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"

namespace weir::cluster {

// Covers definitions, objects, signals and the state that instances store.
inline constexpr std::uint8_t kFormatVersion = 1;

// Compressed, behind the format's version.
std::string pack(std::string_view bytes);
Result<std::string> unpack(std::string_view packed);

// Twelve hexadecimal digits.
std::string short_hash(std::string_view text);

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <typename T>
concept Fielded = requires(T& value) { T::fields(value); };

template <Number T>
void write(ByteWriter& out, T number) {
  out.fixed(number);
}
template <Number T>
void read(ByteReader& in, T& number) {
  number = in.fixed<T>();
}

// A struct is stored as the members that its `fields` lists.
template <Fielded T>
void write(ByteWriter& out, const T& value);
template <Fielded T>
void read(ByteReader& in, T& value);

inline void write(ByteWriter& out, const std::string& text) { out.text(text); }
inline void read(ByteReader& in, std::string& text) { text = in.text(); }

template <typename T>
void write(ByteWriter& out, const std::vector<T>& items) {
  out.varint(items.size());
  for (const T& item : items) write(out, item);
}

template <typename T>
void read(ByteReader& in, std::vector<T>& items) {
  items.clear();
  for (std::size_t left = in.count(); left > 0 && in.ok(); --left) read(in, items.emplace_back());
}

template <Fielded T>
void write(ByteWriter& out, const T& value) {
  std::apply([&](const auto&... field) { (write(out, field), ...); }, T::fields(value));
}

template <Fielded T>
void read(ByteReader& in, T& value) {
  std::apply([&](auto&... field) { (read(in, field), ...); }, T::fields(value));
}

// A last member that is missing from what earlier versions stored, and that they pass over.
template <typename T>
struct Added : T {};

template <typename T>
void read(ByteReader& in, Added<T>& value) {
  if (!in.at_end()) read(in, static_cast<T&>(value));
}

template <typename T>
std::string encode(const T& value) {
  std::string bytes;
  ByteWriter out(bytes);
  write(out, value);
  return bytes;
}

template <typename T>
Result<T> decode(std::string_view bytes) {
  ByteReader in(bytes);
  T value{};
  read(in, value);
  if (!in.ok()) return fail("a cluster object is damaged");
  return value;
}

}  // namespace weir::cluster
