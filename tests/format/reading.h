#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "data/json.h"
#include "format/file_reader.h"

// Runs a decoder and shows what it gave as text: a row as "1,\"a\",missing", a rejection as "!3 reason".
namespace weir::format {

using Lines = std::vector<std::string>;
using Options = std::vector<std::pair<std::string, Value>>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// "*" is All, "payload" is Payload, and anything else a path with dots, in which a number is a subscript.
inline std::vector<Field> fields_named(const Lines& names) {
  std::vector<Field> fields;
  for (const std::string& name : names) {
    Field& field = fields.emplace_back();
    if (name == "*" || name == "payload") {
      field.kind = name == "*" ? Field::Kind::All : Field::Kind::Payload;
      continue;
    }
    std::istringstream steps(name);
    for (std::string step; std::getline(steps, step, '.');) {
      field.path.push_back(std::isdigit(step[0]) != 0 ? PathStep{.index = std::stoi(step)} : PathStep{step});
    }
  }
  return fields;
}

inline Result<std::shared_ptr<const Settings>> settings_of(const Options& options,
                                                           std::string_view path = "") {
  std::vector<Option> all;
  for (const auto& [name, value] : options) all.push_back({name, OwnedValue(value)});
  return parse_settings(all, path);
}

inline std::string show(const std::vector<Value>& row) {
  std::string text;
  for (const Value value : row) {
    if (!text.empty()) text += ',';
    if (value.is(Type::Bytes)) text += 'b';
    value.is_missing() ? void(text += "missing") : append_json(text, value);
  }
  return text;
}

inline void show(const Decoded& decoded, std::uint64_t first_number, Lines& out) {
  auto bad = decoded.unparsable.begin();
  for (std::size_t row = 0; row <= decoded.rows; ++row) {
    for (; bad != decoded.unparsable.end() && (row == decoded.rows || bad->record < decoded.records[row]);
         ++bad) {
      out.push_back(fmt::format("!{} {}", first_number + bad->record, bad->reason));
    }
    if (row == decoded.rows) break;
    std::vector<Value> values;
    for (const Value* column : decoded.columns) values.push_back(column[row]);
    out.push_back(show(values));
  }
}

inline Lines decode_with(MessageDecoder& decoder, const std::vector<Payload>& messages) {
  // Copies of the exact size, so that a sanitizer sees a read past the end.
  std::vector<std::vector<char>> copies;
  std::vector<Payload> exact;
  for (const Payload& message : messages) {
    const auto& copy = copies.emplace_back(message.bytes.begin(), message.bytes.end());
    exact.push_back({message.topic, {copy.data(), copy.size()}});
  }
  Arena arena;
  Decoded decoded;
  decoder.decode(exact, arena, decoded);
  Lines lines;
  show(decoded, 0, lines);
  return lines;
}

inline Lines decode_messages(const Lines& payloads, const Lines& names, const Options& options = {}) {
  std::vector<Payload> messages;
  for (const std::string& payload : payloads) messages.push_back({"t", payload});
  return decode_with(*make_message_decoder(settings_of(options).value(), fields_named(names)), messages);
}

class TemporaryFile {
 public:
  TemporaryFile(std::string_view name, std::string_view bytes)
      : path(fmt::format("{}weir-{}-{}", testing::TempDir(), getpid(), name)) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  ~TemporaryFile() { unlink(path.c_str()); }

  const std::string path;
};

// An error ends the list as "error: message (hint)".
inline Lines read_path(const std::string& path, const Lines& names, const Options& options = {}) {
  Lines lines;
  const Result<void> read = [&]() -> Result<void> {
    const auto settings = WEIR_TRY(settings_of(options, path));
    const auto reader = WEIR_TRY(FileReader::open(path, settings, fields_named(names)));
    const std::unique_ptr<Chunk> chunks[] = {reader->make_chunk(), reader->make_chunk()};
    Arena arena;
    Decoded decoded;
    for (std::uint64_t turn = 0, line = 0; WEIR_TRY(reader->read(*chunks[turn % 2])); ++turn) {
      Chunk& chunk = *chunks[turn % 2];
      if (chunk.first_line != 0) line = chunk.first_line;
      arena.reset();
      chunk.decode(arena, decoded);
      show(decoded, line, lines);
      line += decoded.lines;
    }
    return {};
  }();
  if (!read) lines.push_back(fmt::format("error: {} ({})", read.error().message, read.error().hint));
  return lines;
}

inline Lines read_file(std::string_view name, std::string_view bytes, const Lines& names,
                       const Options& options = {}) {
  return read_path(TemporaryFile(name, bytes).path, names, options);
}

}  // namespace weir::format
