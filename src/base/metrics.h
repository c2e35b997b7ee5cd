#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace weir {

// A count that one thread changes and any thread reads. Adding to it takes no locked instruction.
class Counter {
 public:
  void add(std::int64_t amount = 1) { value_.store(value() + amount, std::memory_order_relaxed); }
  std::int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_ = 0;
};

// Writes Prometheus's text format: a family, then its samples.
class MetricsWriter {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // `type` is "counter", "gauge" or "histogram".
  void family(std::string_view name, std::string_view type, std::string_view help);
  // `suffix` follows the family's name, as a histogram's "_bucket" does.
  void sample(double value, Labels labels = {}, std::string_view suffix = {});

  // A family with one sample.
  void counter(std::string_view name, std::string_view help, double value);
  void gauge(std::string_view name, std::string_view help, double value);

  void append(const MetricsWriter& other) { text_ += other.text_; }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace weir
