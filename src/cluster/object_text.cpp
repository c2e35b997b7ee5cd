#include "cluster/object_text.h"

#include "cluster/chunks.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"
#include "data/owned_value.h"

namespace weir::cluster {
namespace {

void add_rows(const Chunk& chunk, std::string& text) {
  std::vector<JsonObject> rows(std::min(chunk.count, kChunkRows));
  ByteReader in(chunk.bytes);
  for (std::size_t column = 0; !in.at_end() && !rows.empty(); ++column) {
    for (JsonObject& row : rows) row.add(std::to_string(column), read_value(in));
  }
  for (JsonObject& row : rows) text += row.take() + '\n';
}

void add_messages(const Chunk& chunk, std::string& text) {
  for (const dataflow::Input& message : read_messages(chunk).value_or(std::vector<dataflow::Input>{})) {
    text += JsonObject()
                .add("arrival", Value::time(message.arrival))
                .add("topic", message.topic)
                .add("payload", text_or_bytes(message.payload))
                .take() +
            '\n';
  }
}

}  // namespace

std::optional<std::string> object_as_text(const mesh::LogAddress&, const mesh::Record& record) {
  ByteReader in(record.bytes);
  if (!record.name.starts_with("data.0.") || in.varint() != 0) return std::nullopt;
  const Result<Object> object = unpack(in.text()).and_then(decode<Object>);
  if (!object) return std::nullopt;
  std::uint64_t count = 0;
  for (const Chunk& chunk : object->chunks) count += chunk.count;
  std::string text = JsonObject()
                         .add("object", record.sequence)
                         .add("previous", object->previous)
                         .add("owner", object->owner)
                         .add("frontier", time_or_null(object->progress.frontier))
                         .add("watermark", time_or_null(object->progress.watermark))
                         .add("has_snapshot", object->snapshot == object->first)
                         .add("seals", !object->successor.empty())
                         .add("rows", count)
                         .take() +
                     '\n';
  for (const Chunk& chunk : object->chunks) {
    if (chunk.kind == Chunk::Kind::Rows) add_rows(chunk, text);
    if (chunk.kind == Chunk::Kind::Messages) add_messages(chunk, text);
  }
  return text;
}

}  // namespace weir::cluster
