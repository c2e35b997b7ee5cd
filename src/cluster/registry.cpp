#include "cluster/registry.h"

#include "base/log.h"

namespace weir::cluster {
namespace {

// A definition's entries are "define.KEY.STAMP.PART-PARTS". A removed entry leaves its name behind for good,
// so one that fits in a single part has 0 for its stamp, and takes the place of the last.
constexpr std::string_view kDefine = "define.", kLayout = "layout.", kWish = "wish.";
constexpr std::size_t kDefinitionPartBytes = std::size_t{512} << 10;

std::string part_name(std::size_t part, std::size_t parts) { return fmt::format("{:06}-{}", part, parts); }

template <typename T>
Result<T> open(std::string_view packed) {
  return decode<T>(WEIR_TRY(unpack(packed)));
}

// The parts by name; nothing while some are on their way.
std::optional<std::string> join(const std::map<std::string, std::string>& parts) {
  std::string bytes;
  std::size_t index = 0;
  for (const auto& [name, part] : parts) {
    if (name != part_name(index++, parts.size())) return std::nullopt;
    bytes += part;
  }
  return bytes;
}

// What was dropped on one side of a partition, and came to be used on the other, stays.
void revive_what_is_used(Definitions& definitions) {
  std::vector<std::string> needed;
  for (const auto& [key, definition] : definitions) {
    if (!definition->dropped) needed.insert(needed.end(), definition->uses.begin(), definition->uses.end());
  }
  while (!needed.empty()) {
    const auto used = definitions.find(needed.back());
    needed.pop_back();
    if (used == definitions.end() || !used->second->dropped) continue;
    Definition revived = *used->second;
    revived.dropped = false;
    needed.insert(needed.end(), revived.uses.begin(), revived.uses.end());
    used->second = std::make_shared<const Definition>(std::move(revived));
  }
}

}  // namespace

const Layout& layout_now(const StageRef& stage, const Declared& declared) {
  const auto moved = declared.layouts.find(stage.id);
  return moved != declared.layouts.end() && moved->second.generation > stage.layout.generation ? moved->second
                                                                                               : stage.layout;
}

Definitions Registry::read_definitions() {
  std::map<std::pair<std::string, std::string>, std::map<std::string, std::string>> versions;
  for (mesh::Entry& entry : network_.entries(kDefine)) {
    const std::size_t dot = entry.key.rfind('.');
    versions[{entry.writer, entry.key.substr(0, dot)}][entry.key.substr(dot + 1)] = std::move(entry.value);
  }
  std::erase_if(decoded_, [&](const auto& known) { return !versions.contains(known.first); });
  for (const auto& [version, parts] : versions) {
    std::optional<std::string> bytes = join(parts);
    if (!bytes || *bytes == decoded_[version].bytes) continue;
    Result<Definition> definition = open<Definition>(*bytes);
    if (definition && definition->is_deployed && definition->deployments.empty())
      definition = fail("it is damaged");
    if (!definition)
      log::error("a definition from node {} is ignored: {}", version.first, definition.error().message);
    decoded_[version] = {std::move(*bytes),
                         definition ? std::make_shared<const Definition>(std::move(*definition)) : nullptr};
  }

  // In the order of their writers, which breaks ties.
  Definitions winners;
  for (const auto& [version, decoded] : decoded_) {
    const std::shared_ptr<const Definition>& definition = decoded.definition;
    if (!definition) continue;
    std::shared_ptr<const Definition>& winner = winners[definition->key];
    if (!winner || winner->stamp < definition->stamp) winner = definition;
  }
  superseded_.clear();
  for (const auto& [version, decoded] : decoded_) {
    const std::shared_ptr<const Definition>& definition = decoded.definition;
    if (version.first != network_.self().name || !definition || winners[definition->key] == definition)
      continue;
    for (const auto& [part, bytes] : versions[version]) superseded_.push_back(version.second + '.' + part);
  }
  // The removal of a version may come before the version that replaced it.
  for (const auto& [key, known] : latest_) {
    std::shared_ptr<const Definition>& winner = winners[key];
    if (!winner || winner->stamp < known->stamp) winner = known;
  }
  latest_ = winners;
  revive_what_is_used(winners);
  return winners;
}

Declared Registry::read() {
  const std::lock_guard lock(mutex_);
  Declared declared{read_definitions(), {}, {}};
  for (const mesh::Entry& entry : network_.entries(kLayout)) {
    Result<Layout> layout = open<Layout>(entry.value);
    if (!layout || layout->hosts.empty()) continue;
    Layout& known = declared.layouts[entry.key.substr(kLayout.size())];
    if (known.generation < layout->generation) known = std::move(*layout);
  }
  for (const mesh::Entry& entry : network_.entries(kWish))
    declared.wishes[entry.key.substr(kWish.size())].insert(entry.writer);
  return declared;
}

void Registry::put(const Definition& definition) {
  const std::string bytes = pack(encode(definition));
  const std::size_t parts = (bytes.size() + kDefinitionPartBytes - 1) / kDefinitionPartBytes;
  const std::lock_guard lock(mutex_);
  superseded_.clear();  // It may name the entry that is about to be written.
  for (std::size_t part = 0; part < parts; ++part) {
    network_.put(fmt::format("{}{}.{}.{}", kDefine, short_hash(definition.key),
                             parts == 1 ? 0 : definition.stamp, part_name(part, parts)),
                 bytes.substr(part * kDefinitionPartBytes, kDefinitionPartBytes));
  }
}

void Registry::put_layout(const std::string& stage, const Layout& layout) {
  network_.put(std::string(kLayout) + stage, pack(encode(layout)));
}

void Registry::tidy(const std::set<std::string>& stages, const std::set<std::string>& wishes) {
  const std::lock_guard lock(mutex_);
  for (const std::string& key : std::exchange(superseded_, {})) network_.put(key, {});
  const std::string& self = network_.self().name;
  for (const mesh::Entry& entry : network_.entries(kLayout)) {
    if (entry.writer == self && !stages.contains(entry.key.substr(kLayout.size())))
      network_.put(entry.key, {});
  }
  std::set<std::string> missing = wishes;
  for (const mesh::Entry& entry : network_.entries(kWish)) {
    if (entry.writer == self && missing.erase(entry.key.substr(kWish.size())) == 0)
      network_.put(entry.key, {});
  }
  for (const std::string& deployment : missing) network_.put(std::string(kWish) + deployment, "1");
}

}  // namespace weir::cluster
