#include "cluster/object.h"

namespace weir::cluster {
namespace {

constexpr std::size_t kPartBytes = mesh::Log::kMaxRecordBytes - 16;
constexpr std::size_t kCacheBytes = std::size_t{16} << 20;
constexpr Micros kCacheAge = 20 * kSecond;  // A reader that keeps up has had it long before.

std::size_t parts_of(std::size_t bytes) { return (bytes + kPartBytes - 1) / kPartBytes; }

Result<mesh::Record> record_at(mesh::Log& log, std::uint64_t sequence) {
  std::optional<mesh::Record> record = WEIR_TRY(log.next(sequence, ">"));
  if (!record || record->sequence != sequence) return fail("record {} of a log cannot be had", sequence);
  return std::move(*record);
}

}  // namespace

std::size_t Object::bytes() const {
  std::size_t sum = sizeof(Object) + cursors.size() + steps.size();
  for (const Chunk& chunk : chunks) sum += sizeof chunk + chunk.bytes.size();
  return sum;
}

// Each of an object's data records starts with the number of those before it.
std::vector<mesh::Record> to_records(Object& object, std::uint64_t last, const std::string* state) {
  const std::string packed_state = state ? pack(*state) : std::string();
  object.first = last + 1;
  if (state) object.snapshot = object.first;
  object.sequence = 0;  // It depends on the size, so readers take it from the record.
  const std::string body = pack(encode(object));
  const std::size_t state_parts = parts_of(packed_state.size()), parts = parts_of(body.size());
  object.sequence = last + state_parts + parts;

  std::vector<mesh::Record> records;
  for (std::size_t i = 0; i < state_parts; ++i)
    records.push_back(
        {fmt::format("state.{}.{}", object.sequence, i), packed_state.substr(i * kPartBytes, kPartBytes)});
  for (std::size_t i = 0; i < parts; ++i) {
    mesh::Record& record = records.emplace_back();
    record.name = fmt::format("data.{}.{}", (i + 1) % parts, object.sequence);
    ByteWriter out(record.bytes);
    out.varint(i);
    out.text(std::string_view(body).substr(i * kPartBytes, kPartBytes));
  }
  return records;
}

Result<ObjectPtr> read_object(mesh::Log& log, const mesh::Record& record) {
  ByteReader in(record.bytes);
  const std::uint64_t earlier = in.varint();
  if (earlier >= record.sequence) return fail("a cluster object is damaged");
  std::string body;
  for (std::uint64_t sequence = record.sequence - earlier; sequence < record.sequence; ++sequence) {
    const mesh::Record part = WEIR_TRY(record_at(log, sequence));
    ByteReader piece(part.bytes);
    piece.varint();
    body += piece.text();
  }
  Object object = WEIR_TRY(decode<Object>(WEIR_TRY(unpack(body.append(in.text())))));
  object.sequence = record.sequence;
  return std::make_shared<const Object>(std::move(object));
}

Result<std::string> read_state(mesh::Log& log, const Object& object) {
  std::string packed;
  for (std::uint64_t sequence = object.first; sequence < object.sequence; ++sequence) {
    const mesh::Record part = WEIR_TRY(record_at(log, sequence));
    if (!part.name.starts_with("state.")) break;
    packed += part.bytes;
  }
  return unpack(packed);
}

Result<ObjectPtr> object_from(mesh::Log& log, std::uint64_t sequence) {
  const std::optional<mesh::Record> record = WEIR_TRY(log.next(sequence, kObjects));
  if (!record) return fail("object {} of a log cannot be had", sequence);
  return read_object(log, *record);
}

Result<ObjectPtr> last_object(mesh::Log& log) {
  const std::optional<mesh::Record> record = WEIR_TRY(log.last(kObjects));
  return record ? read_object(log, *record) : nullptr;
}

std::string manifest_subject(const mesh::LogAddress& log) { return "manifest." + log.name; }
std::string report_subject(const mesh::LogAddress& log) { return "report." + log.name; }

void ObjectCache::add(const std::string& log, ObjectPtr object) {
  const std::size_t bytes = object->bytes();
  const Key key{log, object->previous};
  const std::lock_guard lock(mutex_);
  if (!objects_.emplace(key, std::move(object)).second) return;
  const Instant now = monotonic_now();
  oldest_first_.emplace_back(now, key);
  bytes_ += bytes;
  while (!oldest_first_.empty() && (bytes_ > kCacheBytes || now - oldest_first_.front().first > kCacheAge)) {
    bytes_ -= objects_.extract(oldest_first_.front().second).mapped()->bytes();
    oldest_first_.pop_front();
  }
}

ObjectPtr ObjectCache::after(const std::string& log, std::uint64_t sequence) const {
  const std::lock_guard lock(mutex_);
  const auto found = objects_.find({log, sequence});
  return found == objects_.end() ? nullptr : found->second;
}

}  // namespace weir::cluster
