#pragma once

#include <utility>

#include "base/bytes.h"
#include "data/value.h"

namespace weir {

// A value that outlives its batch, because it keeps a copy of its text.
class OwnedValue {
 public:
  OwnedValue() = default;
  explicit OwnedValue(Value value) { assign(value); }
  OwnedValue(const OwnedValue& other) : OwnedValue(other.value_) {}
  OwnedValue(OwnedValue&& other) noexcept : value_(std::exchange(other.value_, {})) {}
  OwnedValue& operator=(OwnedValue other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~OwnedValue() { release(); }

  Value get() const { return value_; }
  void assign(Value value) {
    if (value.points()) value = duplicate(value);
    release();
    value_ = value;
  }

 private:
  static Value duplicate(Value value);
  void release() {
    if (value_.points()) delete[] value_.as_text().data();
  }

  Value value_;
};

// The stored form of a value. What read_value returns points into the reader's bytes.
void write_value(ByteWriter& out, Value value);
Value read_value(ByteReader& in);

}  // namespace weir
