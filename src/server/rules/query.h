#pragma once

#include <atomic>
#include <thread>

#include "dataflow/finite_input.h"
#include "server/rules/http_stream.h"

namespace weir::server {

// A SELECT sent through the API, and the client that waits for its rows.
class Query final : public dataflow::Outputs {
 public:
  ~Query() override { cancelled_ = true; }

  // The flow's Outputs must be this.
  void start(std::unique_ptr<dataflow::Flow> flow, std::shared_ptr<net::HttpReply> reply,
             std::string first_lines);
  // Reads its files and tables: on a thread of its own if it shares nothing with the rules.
  void read_finite_sources(dataflow::ReadOptions options, bool shares_state);
  // False once it is over.
  bool flush();
  bool is_behind() const { return worker_.joinable() || stream_->is_behind(); }
  dataflow::Flow& flow() const { return *flow_; }

  void on_rows(const dataflow::Flow& flow, std::span<const Value* const> columns, std::size_t rows,
               Arena& arena) override;
  void on_output(const dataflow::Output&) override {}
  void on_rejected(const dataflow::Flow&, const dataflow::Rejection&) override {}

 private:
  void read(dataflow::ReadOptions options);

  std::unique_ptr<dataflow::Flow> flow_;
  std::unique_ptr<format::RowWriter> writer_;
  std::optional<HttpStream> stream_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> worker_done_ = false;
  bool may_wait_ = false;
  std::jthread worker_;
};

}  // namespace weir::server
