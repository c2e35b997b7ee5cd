#include "server/rules/query.h"

namespace weir::server {

void Query::start(std::unique_ptr<dataflow::Flow> flow, std::shared_ptr<net::HttpReply> reply,
                  std::string first_lines) {
  flow_ = std::move(flow);
  writer_ = format::make_row_writer(format::RowStyle::JsonLines, flow_->plan().columns);
  stream_.emplace(std::move(reply), std::move(first_lines));
}

void Query::read_finite_sources(dataflow::ReadOptions options, bool shares_state) {
  may_wait_ = !shares_state;
  if (shares_state) return read(std::move(options));
  worker_ = std::jthread([this, options = std::move(options)] {
    read(options);
    worker_done_ = true;
  });
}

void Query::read(dataflow::ReadOptions options) {
  options.after_chunk = [this](std::uint64_t, std::uint64_t) {
    return !cancelled_ && stream_->takes_more() && stream_->flush();
  };
  operators::Turn turn;
  const Result<void> done = dataflow::read_finite_sources(*flow_, options, turn);
  if (!done) stream_->text() += error_line(done.error());
  if (!done || !flow_->reads(plan::Source::Kind::Topic)) stream_->end();
}

void Query::on_rows(const dataflow::Flow&, std::span<const Value* const> columns, std::size_t rows,
                    Arena& arena) {
  if (stream_->takes_more()) writer_->write(columns, 0, rows, arena, stream_->text());
  while (may_wait_ && !cancelled_ && stream_->flush() && stream_->is_behind())
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

bool Query::flush() {
  if (worker_.joinable() && !worker_done_) return true;
  if (worker_.joinable()) worker_.join();
  if (flow_->reached_limit()) stream_->end();
  return stream_->flush();
}

}  // namespace weir::server
