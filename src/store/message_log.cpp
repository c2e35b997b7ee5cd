#include "store/message_log.h"

#include <map>
#include <set>
#include <span>

#include "base/bytes.h"

namespace weir::store::message_log {
namespace {

constexpr std::size_t kBlockBytes = 128 << 10;
constexpr std::size_t kRowBytes = 256 << 10;
// Small enough that a row of references stays on its B-tree page.
constexpr std::size_t kRowEntryBytes = 900;

struct Entry {
  std::uint64_t sequence;
  std::uint64_t block;
  std::uint64_t offset;
  std::uint64_t size;
  std::string_view note;
};

// Empty if damaged. Sequence and block numbers are stored relative to the entry before.
std::vector<Entry> parse_entries(std::string_view stored) {
  std::vector<Entry> entries;
  Entry previous{};
  for (ByteReader in(verified(stored).value_or("")); !in.at_end();) {
    previous = {previous.sequence + in.varint(), previous.block ^ in.varint(), in.varint(), in.varint(),
                in.text()};
    if (in.ok()) entries.push_back(previous);
  }
  return entries;
}

class Packer {
 public:
  explicit Packer(Database& database)
      : database_(database), first_block_(database.number("SELECT max(id) FROM blocks") + 1) {}

  void add(std::uint64_t sequence, std::string_view record,
           std::span<const Transaction::Recipient> recipients) {
    const std::size_t index = block_for(recipients);
    Block& block = blocks_[index];
    for (const auto& [queue, note] : recipients) {
      Row& row = rows_[queue];
      if (row.blocks.insert(index).second) ++block.readers;
      row.add({sequence, first_block_ + index, block.records.size(), record.size(), note});
      if (row.entries.size() >= kRowEntryBytes || row.bytes >= kRowBytes)
        write(queue, std::exchange(row, {}));
    }
    block.records.append(record);
  }

  void finish() {
    for (auto& [queue, row] : rows_) {
      if (row.count > 0) write(queue, std::move(row));
    }
    std::uint64_t id = first_block_;
    for (Block& block : blocks_) {
      database_.run("INSERT INTO blocks VALUES(?, ?, ?)", id++, block.readers,
                    with_checksum(std::move(block.records)));
    }
  }

 private:
  struct Block {
    std::string records;
    std::uint64_t readers = 0;  // Rows that refer to it.
  };
  struct Row {
    void add(const Entry& entry) {
      ByteWriter out(entries);
      out.varint(entry.sequence - std::exchange(last, entry.sequence));
      out.varint(entry.block ^ std::exchange(last_block, entry.block));
      out.varint(entry.offset);
      out.varint(entry.size);
      out.text(entry.note);
      ++count;
      bytes += entry.size;
    }

    std::string entries;
    std::set<std::size_t> blocks;
    std::uint64_t last = 0;
    std::uint64_t last_block = 0;
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
  };

  std::size_t block_for(std::span<const Transaction::Recipient> recipients) {
    audience_.clear();
    for (const auto& recipient : recipients) audience_.push_back(recipient.queue);
    const auto [open, is_new] = open_blocks_.try_emplace(audience_, 0);
    if (is_new || blocks_[open->second].records.size() >= kBlockBytes) {
      open->second = blocks_.size();
      blocks_.emplace_back();
    }
    return open->second;
  }

  void write(QueueId queue, Row row) {
    database_.run("INSERT INTO queued VALUES(?, ?, ?, ?, ?)", queue, row.last, row.count, row.bytes,
                  with_checksum(std::move(row.entries)));
  }

  Database& database_;
  const std::uint64_t first_block_;
  std::vector<Block> blocks_;
  std::map<std::vector<QueueId>, std::size_t> open_blocks_;
  std::map<QueueId, Row> rows_;
  std::vector<QueueId> audience_;
};

// Empty if it is missing or damaged.
std::string load_block(Database& database, std::uint64_t id) {
  auto rows = database.query("SELECT records FROM blocks WHERE id = ?", id);
  return std::string(rows.next() ? verified(rows.bytes(0)).value_or("") : "");
}

}  // namespace

void append(Database& database, const Transaction& transaction) {
  if (transaction.appends.empty()) return;
  Packer packer(database);
  std::span recipients(transaction.recipients);
  for (const Transaction::Append& record : transaction.appends) {
    packer.add(record.sequence, std::string_view(transaction.records).substr(record.offset, record.size),
               recipients.first(record.recipient_count));
    recipients = recipients.subspan(record.recipient_count);
  }
  packer.finish();
}

void release(Database& database, Transaction::Release release) {
  std::map<std::uint64_t, std::uint64_t> readers_gone;
  auto rows = database.query("SELECT entries FROM queued WHERE queue = ? AND last <= ?", release.queue,
                             release.through);
  while (rows.next()) {
    std::set<std::uint64_t> blocks;
    for (const Entry& entry : parse_entries(rows.bytes(0))) blocks.insert(entry.block);
    for (const std::uint64_t block : blocks) ++readers_gone[block];
  }
  database.run("DELETE FROM queued WHERE queue = ? AND last <= ?", release.queue, release.through);
  for (const auto& [block, gone] : readers_gone) {
    database.run("DELETE FROM blocks WHERE id = ? AND readers <= ?", block, gone);
    if (database.changed_rows() == 0)
      database.run("UPDATE blocks SET readers = readers - ? WHERE id = ?", gone, block);
  }
}

QueuePage read(Database& database, QueueId queue, std::uint64_t after, std::size_t max_bytes) {
  QueuePage page;
  std::map<std::uint64_t, std::string> blocks;
  auto rows = database.query(
      "SELECT last, count, entries FROM queued WHERE queue = ? AND last > ? ORDER BY last", queue, after);
  for (std::size_t bytes = 0; bytes < max_bytes && rows.next();) {
    page.through = rows.number(0);
    const std::vector<Entry> entries = parse_entries(rows.bytes(2));
    if (entries.empty()) page.unreadable += rows.number(1);
    for (const Entry& entry : entries) {
      if (entry.sequence <= after) continue;
      const auto [block, is_new] = blocks.try_emplace(entry.block);
      if (is_new) block->second = load_block(database, entry.block);
      if (entry.size > block->second.size() || entry.offset > block->second.size() - entry.size) {
        ++page.unreadable;
        continue;
      }
      page.items.push_back(
          {entry.sequence, std::string(entry.note), block->second.substr(entry.offset, entry.size)});
      bytes += sizeof(QueuePage::Item) + entry.size;
    }
  }
  return page;
}

std::vector<QueueSummary> summarize(Database& database) {
  std::vector<QueueSummary> queues;
  auto rows = database.query("SELECT queue, max(last), sum(count), sum(bytes) FROM queued GROUP BY queue");
  while (rows.next()) queues.push_back({rows.number(0), rows.number(1), rows.number(2), rows.number(3)});
  return queues;
}

}  // namespace weir::store::message_log
