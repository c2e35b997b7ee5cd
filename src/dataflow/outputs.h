#pragma once

#include <span>

#include "dataflow/rejections.h"
#include "plan/sink.h"

namespace weir::dataflow {

class Flow;

// One row on its way to one sink. It is valid for the length of the call.
struct Output {
  const Flow& flow;
  std::size_t sink = 0;
  std::string_view target;
  std::string_view body;    // With no newline.
  std::string_view header;  // For CSV.
  std::string_view json;    // The whole row, if the flow was asked for it.
};

// Where results go. Whoever runs the flows provides it.
class Outputs {
 public:
  virtual ~Outputs() = default;
  // From a bare SELECT: `columns[c][row]`.
  virtual void on_rows(const Flow& flow, std::span<const Value* const> columns, std::size_t rows,
                       Arena& arena) = 0;
  virtual void on_output(const Output& output) = 0;
  virtual void on_rejected(const Flow& flow, const Rejection& rejection) = 0;
};

// For a flow of which only some results are wanted, or none.
class Discard : public Outputs {
 public:
  void on_rows(const Flow&, std::span<const Value* const>, std::size_t, Arena&) override {}
  void on_output(const Output&) override {}
  void on_rejected(const Flow&, const Rejection&) override {}
};

}  // namespace weir::dataflow
