#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string_view>

#include "base/time.h"

namespace weir {

// The numbers are stored in checkpoints. Json is an array or an object, held as valid JSON text on one line.
enum class Type : std::uint8_t { Null, Bool, Int, Float, Time, Interval, Text, Bytes, Json };

// One cell, passed in two registers. It points at its text and does not own it: see OwnedValue.
// A Float is always finite, and Text is always UTF-8.
class Value {
 public:
  constexpr Value() = default;

  // NULL, because the field was absent rather than null.
  static constexpr Value missing() { return {Type::Null, 1}; }
  static constexpr Value boolean(bool value) { return {Type::Bool, value ? 1 : 0}; }
  static constexpr Value integer(std::int64_t value) { return {Type::Int, value}; }
  static Value real(double value) {
    return std::isfinite(value) ? Value(Type::Float, std::bit_cast<std::int64_t>(value)) : Value();
  }
  static constexpr Value time(Timestamp value) { return {Type::Time, value}; }
  static constexpr Value interval(Micros value, std::int32_t months = 0) {
    return {Type::Interval, value, static_cast<std::uint32_t>(months)};
  }
  static Value text(std::string_view value) { return pointing(Type::Text, value); }
  static Value bytes(std::string_view value) { return pointing(Type::Bytes, value); }
  static Value json(std::string_view value) { return pointing(Type::Json, value); }
  static Value pointing(Type type, std::string_view value) {
    return {type, reinterpret_cast<std::int64_t>(value.data()), static_cast<std::uint32_t>(value.size())};
  }

  Type type() const { return static_cast<Type>(tag_ & 0xff); }
  bool is(Type type) const { return this->type() == type; }
  bool is_null() const { return is(Type::Null); }
  bool is_missing() const { return is_null() && bits_ != 0; }
  bool is_number() const { return is(Type::Int) || is(Type::Float); }
  bool is_true() const { return is(Type::Bool) && bits_ != 0; }
  bool points() const { return type() >= Type::Text; }

  bool as_bool() const { return bits_ != 0; }
  std::int64_t as_int() const { return bits_; }  // Also a Time's or an Interval's microseconds.
  double as_float() const { return std::bit_cast<double>(bits_); }
  double as_number() const { return is(Type::Int) ? static_cast<double>(bits_) : as_float(); }
  std::int32_t months() const { return static_cast<std::int32_t>(tag_ >> 32); }
  std::string_view as_text() const { return {reinterpret_cast<const char*>(bits_), tag_ >> 32}; }

 private:
  constexpr Value(Type type, std::int64_t bits, std::uint32_t size = 0)
      : bits_(bits), tag_(std::uint64_t{size} << 32 | static_cast<std::uint8_t>(type)) {}

  std::int64_t bits_ = 0;
  std::uint64_t tag_ = 0;
};

}  // namespace weir
