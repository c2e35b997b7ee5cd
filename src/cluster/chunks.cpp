#include "cluster/chunks.h"

#include "data/owned_value.h"

namespace weir::cluster {
namespace {

Failure damaged() { return fail("a cluster object is damaged"); }

}  // namespace

void add_message(Chunk& chunk, const dataflow::Input& message) {
  ByteWriter out(chunk.bytes);
  const Timestamp before = chunk.count++ == 0 ? 0 : chunk.arrival;
  chunk.arrival = std::max(before, message.arrival);
  out.varint(static_cast<std::uint64_t>(chunk.arrival - before));
  out.text(message.topic);
  out.text(message.payload);
  if (message.payload.empty()) out.fixed(message.clears());
  out.text(message.link);
  if (message.link.empty()) return;
  out.fixed(message.first_arrival);
  out.fixed(message.ahead);
}

Result<std::vector<dataflow::Input>> read_messages(const Chunk& chunk) {
  if (chunk.kind != Chunk::Kind::Messages || chunk.count > chunk.bytes.size()) return damaged();
  std::vector<dataflow::Input> messages(chunk.count);
  ByteReader in(chunk.bytes);
  std::uint64_t arrival = 0;
  for (dataflow::Input& message : messages) {
    arrival = std::min<std::uint64_t>(arrival + in.varint(), kMaxDuration);
    message.arrival = static_cast<Timestamp>(arrival);
    message.topic = in.text();
    message.payload = in.text();
    message.stored = message.payload.empty() && in.fixed<bool>();
    message.link = in.text();
    if (message.link.empty()) continue;
    message.first_arrival = std::max<Timestamp>(in.fixed<Timestamp>(), 0);
    message.ahead = in.fixed<bool>();
  }
  if (!in.ok()) return damaged();
  return messages;
}

Result<Batch> read_rows(const Chunk& chunk, const operators::ColumnList& columns, std::uint32_t width,
                        Arena& arena) {
  if (chunk.kind != Chunk::Kind::Rows || chunk.count > kChunkRows) return damaged();
  const Batch batch = operators::empty_batch(chunk.count, width, arena);
  ByteReader in(chunk.bytes);
  for (const ColumnId column : columns) {
    auto* values = arena.allocate<Value>(chunk.count);
    for (std::uint32_t row = 0; row < chunk.count; ++row) values[row] = read_value(in);
    batch.columns[column] = values;
  }
  if (!in.ok() || !in.at_end()) return damaged();
  return batch;
}

void add_summary(Chunk& chunk, const operators::Partial::Summary& summary) {
  ByteWriter out(chunk.bytes);
  ++chunk.count;
  out.fixed(summary.key_group);
  out.fixed(summary.time);
  out.text(summary.bytes);
}

Result<std::vector<operators::Partial::Summary>> read_summaries(const Chunk& chunk) {
  std::vector<operators::Partial::Summary> summaries;
  ByteReader in(chunk.bytes);
  while (!in.at_end()) {
    summaries.push_back({in.fixed<std::uint16_t>(), in.fixed<Timestamp>(), std::string(in.text())});
    if (summaries.back().key_group >= operators::kKeyGroups) in.fail();
  }
  if (!in.ok()) return damaged();
  return summaries;
}

// By column, which compresses well.
void ChunkWriter::write_rows(const Batch& batch, std::size_t from, std::size_t to, std::string& bytes) const {
  ByteWriter out(bytes);
  for (const ColumnId column : columns_) {
    for (std::size_t row = from; row < to; ++row) write_value(out, batch.columns[column][row]);
  }
}

void ChunkWriter::process(const Batch& batch, Timestamp until, operators::Turn& turn) {
  watermark = std::max(watermark, until);
  if (batch.rows == 0) return;
  if (partial) {
    std::string sample;
    write_rows(batch, 0, 1, sample);
    row_bytes += sample.size() * batch.rows;
    return partial->add(batch, turn);
  }
  for (std::size_t from = 0; from < batch.rows; from += kChunkRows) {
    const std::size_t to = std::min<std::size_t>(batch.rows, from + kChunkRows);
    Chunk& chunk = chunks.emplace_back(
        Chunk{Chunk::Kind::Rows, arrival, hops, static_cast<std::uint32_t>(to - from), {}});
    write_rows(batch, from, to, chunk.bytes);
    row_bytes += chunk.bytes.size();
  }
}

}  // namespace weir::cluster
