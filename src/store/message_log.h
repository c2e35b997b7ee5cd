#pragma once

#include <vector>

#include "store/database.h"
#include "store/transaction.h"

// The log packs records into blocks, and each queue is a list of references into them. Records share a
// block only if they go to the same queues, so a queue that nobody reads pins nothing but its own
// records, and nothing needs compacting. Errors are left in the Database.
namespace weir::store::message_log {

inline constexpr const char* kSchema = R"(
  CREATE TABLE blocks(id INTEGER PRIMARY KEY, readers INTEGER NOT NULL, records BLOB NOT NULL);
  CREATE TABLE queued(queue INTEGER, last INTEGER, count INTEGER NOT NULL, bytes INTEGER NOT NULL,
                      entries BLOB NOT NULL, PRIMARY KEY(queue, last)) WITHOUT ROWID;
)";

void append(Database& database, const Transaction& transaction);
void release(Database& database, Transaction::Release release);

// Stops soon after `max_bytes`.
QueuePage read(Database& database, QueueId queue, std::uint64_t after, std::size_t max_bytes);
std::vector<QueueSummary> summarize(Database& database);

}  // namespace weir::store::message_log
