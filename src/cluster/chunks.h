#pragma once

#include "cluster/object.h"
#include "dataflow/engine.h"
#include "operators/core/partial.h"

// What chunks hold. Whatever is read from one points into it.
namespace weir::cluster {

// Small enough that a slow operator's instance can stop between two.
inline constexpr std::uint32_t kChunkRows = 256;
inline constexpr std::uint32_t kChunkMessages = 1024;

// Each message takes its chunk's place in time if that is earlier than its own.
void add_message(Chunk& chunk, const dataflow::Input& message);
Result<std::vector<dataflow::Input>> read_messages(const Chunk& chunk);

Result<Batch> read_rows(const Chunk& chunk, const operators::ColumnList& columns, std::uint32_t width,
                        Arena& arena);

void add_summary(Chunk& chunk, const operators::Partial::Summary& summary);
Result<std::vector<operators::Partial::Summary>> read_summaries(const Chunk& chunk);

// The end of a stage: turns its rows into chunks.
class ChunkWriter final : public operators::Operator {
 public:
  explicit ChunkWriter(operators::ColumnList columns) : columns_(std::move(columns)) {}

  void prune(operators::ColumnList&, const operators::ColumnNames&) override {}
  std::string describe(const operators::ColumnNames&) const override { return "objects"; }

  // Of the chunks that follow.
  Timestamp arrival = 0;
  std::uint8_t hops = 0;
  operators::Partial* partial = nullptr;  // Takes the rows instead, if it is set.

  std::vector<Chunk> chunks;
  Timestamp watermark = kLongAgo;
  std::uint64_t row_bytes = 0;  // What the rows took, or would have.

 private:
  void process(const Batch& batch, Timestamp until, operators::Turn& turn) override;
  void write_rows(const Batch& batch, std::size_t from, std::size_t to, std::string& bytes) const;

  operators::ColumnList columns_;
};

}  // namespace weir::cluster
