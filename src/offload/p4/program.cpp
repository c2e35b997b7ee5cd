#include "offload/p4/program.h"

#include <algorithm>
#include <tuple>

#include "base/check.h"
#include "offload/wire.h"

namespace weir::offload::p4 {
namespace {

constexpr std::string_view kTemplate =
#include "offload/p4/program.p4.inc"
    ;

// What the template spells out.
static_assert(kMaxAggregates == 6 && kMaxOpenWindows == 8 && kMaxPredicates == 6 && kMaxHeldRows == 8 &&
              kMaxHeldBytes == 64 && kTrailerBytes == 32);
static_assert(Message::Kind::Event == Message::Kind{3} && Message::Kind::Summary == Message::Kind{4} &&
              Message::Kind::Match == Message::Kind{5} && Message::Kind::Untimely == Message::Kind{7} &&
              Message::Kind::Tick == Message::Kind{9});

constexpr std::size_t kPartBytes = 32;
constexpr std::size_t kLeastTableSize = 65'536;

std::vector<Field> fields_read_by(const Plan& plan) {
  std::vector<Field> fields;
  if (plan.selector) fields.push_back(*plan.selector);
  if (plan.clock) fields.push_back(plan.clock->field);
  for (const auto& [id, action] : plan.actions) {
    if (action.key) fields.push_back(*action.key);
    for (const Comparison& comparison : action.comparisons) fields.push_back(comparison.field);
    for (const Aggregate& aggregate : action.aggregates) fields.push_back(aggregate.field);
  }
  return fields;
}

std::vector<Field> in_order(std::vector<Field> fields) {
  std::ranges::sort(fields, {},
                    [](const Field& f) { return std::tuple(f.offset, f.bytes, f.is_signed, f.big_endian); });
  fields.erase(std::unique(fields.begin(), fields.end()), fields.end());
  return fields;
}

std::string name_of(const Field& field) {
  return fmt::format("{}{}{}_at_{}", field.is_signed ? 'i' : 'u', 8 * field.bytes,
                     field.big_endian ? "" : "le", field.offset);
}

std::uint64_t sign_bit(const Field& field) { return std::uint64_t{1} << (8 * field.bytes - 1); }

std::size_t part_bytes(const Shape& shape, std::size_t part) {
  return std::min(kPartBytes, shape.datagram_bytes - part * kPartBytes);
}

std::string read_statement(const Field& field, const Shape& shape) {
  std::string bits;
  for (std::size_t taken = 0; taken < field.bytes;) {
    const std::size_t offset = field.offset + (field.big_endian ? taken : field.bytes - 1 - taken);
    const std::size_t part = offset / kPartBytes, rest = part_bytes(shape, part) - offset % kPartBytes;
    const std::size_t bytes = field.big_endian ? std::min(field.bytes - taken, rest) : 1;
    bits +=
        fmt::format("{}body.part{}[{}:{}]", taken == 0 ? "" : " ++ ", part, 8 * rest - 1, 8 * (rest - bytes));
    taken += bytes;
  }
  if (field.is_signed) bits = fmt::format("({}) ^ {:#x}", bits, sign_bit(field));
  return fmt::format("        fields.{} = {};\n", name_of(field), bits);
}

std::string pick_statement(const Field& field, std::size_t number) {
  std::string body = fmt::format("value = (word_t)fields.{}", name_of(field));
  if (field.is_signed) body += fmt::format(" - {:#x}", sign_bit(field));
  body += field.bytes == 8 && !field.is_signed ? "; if (value >= SIGN) { value = ~64w0; }" : ";";
  return fmt::format("        if (number == {}) {{ {} }}\n", number, body);
}

void fill(std::string& text, std::string_view name, const auto& value) {
  const std::string place = fmt::format("${{{}}}", name);
  const std::size_t start = text.find(place);
  WEIR_CHECK(start != std::string::npos);
  text.replace(start, place.size(), fmt::format("{}", value));
}

void fill_body(std::string& text, const Shape& shape) {
  std::string types, members, parts;
  for (std::size_t part = 0; part * kPartBytes < shape.datagram_bytes; ++part) {
    types += fmt::format("typedef bit<{}> part{}_t;\n", 8 * part_bytes(shape, part), part);
    members += fmt::format(" part{0}_t part{0};", part);
    parts += fmt::format("{}hdr.body.part{}", part == 0 ? "" : ", ", part);
  }
  fill(text, "body_bytes", shape.datagram_bytes);
  fill(text, "body_types", types);
  fill(text, "body_members", members);
  fill(text, "body_parts", parts);
}

}  // namespace

Result<Shape> Shape::of(const Plan& plan, std::span<const Field> spare, std::uint32_t cells) {
  Shape shape{plan.datagram_bytes, in_order(fields_read_by(plan)), cells};
  if (shape.fields.size() > kMaxFields) return fail("a switch reads {} fields at most", kMaxFields);
  std::vector<Field> all = shape.fields;
  all.insert(all.end(), spare.begin(), spare.end());
  if (all = in_order(std::move(all)); all.size() <= kMaxFields) shape.fields = std::move(all);
  // A table of conditions needs something to match.
  if (shape.fields.empty()) shape.fields.emplace_back();
  return shape;
}

std::size_t Shape::number_of(const std::optional<Field>& field) const {
  if (!field) return 0;
  const auto found = std::ranges::find(fields, *field);
  WEIR_CHECK(found != fields.end());
  return static_cast<std::size_t>(found - fields.begin()) + 1;
}

std::size_t Shape::table_size() const { return std::max<std::size_t>(cells, kLeastTableSize); }

std::string write_program(const Shape& shape) {
  std::string members, reads, picks, keys;
  for (const Field& field : shape.fields) {
    members += fmt::format("    bit<{}> {};\n", 8 * field.bytes, name_of(field));
    reads += read_statement(field, shape);
    picks += pick_statement(field, shape.number_of(field));
    keys += fmt::format("            fields.{}: range;\n", name_of(field));
  }
  std::string text(kTemplate);
  fill_body(text, shape);
  fill(text, "cells", shape.cells);
  fill(text, "table_size", shape.table_size());
  fill(text, "field_members", members);
  fill(text, "field_reads", reads);
  fill(text, "field_picks", picks);
  fill(text, "field_keys", keys);
  fill(text, "wire_magic", kWireMagic);
  fill(text, "wire_version", kWireVersion);
  return text;
}

}  // namespace weir::offload::p4
