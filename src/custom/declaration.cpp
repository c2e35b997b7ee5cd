#include "custom/declaration.h"

namespace weir::custom {

void write_declarations(ByteWriter& out, const Declarations& declarations) {
  out.varint(declarations.size());
  for (const auto& [name, each] : declarations) {
    out.text(name);
    out.varint(each.key.size());
    for (const std::string& column : each.key) out.text(column);
    for (const bool flag : {each.stateless, each.deterministic, each.snapshots, each.merges}) out.fixed(flag);
    out.fixed(each.attempts);
    out.fixed(each.max_replicas);
    out.fixed(each.backlog_bytes);
  }
}

Declarations read_declarations(ByteReader& in) {
  Declarations declarations;
  for (std::size_t left = in.count(); left > 0; --left) {
    const std::string name(in.text());
    Declaration& each = declarations[name] = {name};
    for (std::size_t columns = in.count(); columns > 0; --columns) each.key.emplace_back(in.text());
    for (bool* flag : {&each.stateless, &each.deterministic, &each.snapshots, &each.merges})
      *flag = in.fixed<bool>();
    each.attempts = in.fixed<std::uint32_t>();
    each.max_replicas = in.fixed<std::uint32_t>();
    each.backlog_bytes = in.fixed<std::uint64_t>();
  }
  return declarations;
}

}  // namespace weir::custom
