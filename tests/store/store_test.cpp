#include <gmock/gmock.h>

#include <algorithm>

#include "store/data_folder.h"
#include "support/fake_disk.h"
#include "support/temp_folder.h"

namespace weir::store {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::literals;

void append(Transaction& transaction, std::uint64_t sequence, const std::string& record,
            const std::vector<QueueId>& queues) {
  transaction.appends.push_back({sequence, transaction.records.size(), record.size(), queues.size()});
  transaction.records += record;
  for (const QueueId queue : queues) transaction.recipients.push_back({queue, "n"});
}

std::vector<std::string> read_all(Store& store, QueueId queue, std::uint64_t after = 0) {
  std::vector<std::string> records;
  for (QueuePage page; (page = store.read_queue(queue, after, 1000).value()).through != 0;
       after = page.through) {
    for (const QueuePage::Item& item : page.items) records.push_back(item.record);
  }
  return records;
}

std::vector<std::string> keys(Store& store, const Scan& scan) {
  std::vector<std::string> found;
  const auto pairs = store.scan(scan).value();
  for (const KeyValue& pair : pairs) found.push_back(pair.key);
  return found;
}

TEST(KeyValues, ScanAndEraseGoByBytesWithinASpace) {
  FakeDisk disk;
  const auto store = disk.open_store();
  Transaction fill;
  for (const auto& key : {""s, "a"s, "a\0b"s, "a\xff"s, "b"s, "\xff\xff"s})
    fill.changes.push_back(Change::put("s", key, ""));
  fill.changes.push_back(Change::put("other", "a", "kept"));
  ASSERT_TRUE(store->commit(fill));
  EXPECT_THAT(keys(*store, {"s", "a"}), ElementsAre("a", "a\0b"s, "a\xff"));
  EXPECT_THAT(keys(*store, {"s", "", "a\1", 2}), ElementsAre("a\xff", "b"));
  ASSERT_TRUE(
      store->commit({.changes = {Change::erase_prefix("s", "a"), Change::erase_prefix("s", "\xff")}}));
  EXPECT_THAT(keys(*store, {"s"}), ElementsAre("", "b"));
  EXPECT_EQ(store->read("other", "a").value(), "kept");
  EXPECT_EQ(store->read("other", "").value(), std::nullopt);
}

TEST(MessageLog, AgreesWithAListPerQueue) {
  FakeDisk disk;
  const auto store = disk.open_store();
  std::mt19937 random(3);
  std::map<QueueId, std::map<std::uint64_t, std::string>> model;
  std::map<QueueId, std::uint64_t> released;
  std::uint64_t sequence = 0;
  for (int round = 0; round < 30; ++round) {
    Transaction transaction;
    for (unsigned i = random() % 600; i > 0; --i) {
      std::vector<QueueId> queues = {1 + random() % 3};
      if (random() % 2 == 0) queues.push_back(4);
      sequence += 1 + random() % 3;
      const std::string record = std::to_string(sequence) + std::string(random() % 50 == 0 ? 30'000 : 5, '.');
      append(transaction, sequence, record, queues);
      for (const QueueId queue : queues) model[queue][sequence] = record;
    }
    const QueueId queue = 1 + random() % 4;
    released[queue] += random() % (sequence - released[queue] + 1);
    transaction.releases.push_back({queue, released[queue]});
    ASSERT_TRUE(store->commit(transaction));
  }
  for (const auto& [queue, records] : model) {
    std::vector<std::string> expected;
    for (auto at = records.upper_bound(released[queue]); at != records.end(); ++at)
      expected.push_back(at->second);
    EXPECT_EQ(read_all(*store, queue, released[queue]), expected);
  }
  ASSERT_TRUE(store->commit({.releases = {{1, sequence}, {2, sequence}, {3, sequence}, {4, UINT64_MAX}}}));
  EXPECT_LT(store->usage()->bytes, 50'000U);
}

TEST(MessageLog, AnUnreadQueuePinsOnlyItsOwnRecordsAndAFanOutIsStoredOnce) {
  FakeDisk disk;
  const auto store = disk.open_store();
  Transaction transaction;
  for (std::uint64_t i = 1; i <= 200; ++i) {
    append(transaction, i, std::string(i % 2 == 0 ? 10 : 10'000, 'x'),
           i % 2 == 0 ? std::vector<QueueId>{9} : std::vector<QueueId>{1, 2, 3});
  }
  ASSERT_TRUE(store->commit(transaction));
  EXPECT_LT(store->usage()->bytes, 1'200'000U);
  ASSERT_TRUE(store->commit({.releases = {{1, 200}, {2, 200}, {3, 200}}}));
  EXPECT_LT(store->usage()->bytes, 50'000U);
  EXPECT_EQ(read_all(*store, 9).size(), 100U);
}

TEST(Damage, AFlippedBitInAMessageIsCountedAndInAValueIsFoundAtTheStart) {
  FakeDisk disk;
  Transaction transaction{.changes = {Change::put("s", "k", "a setting")}};
  append(transaction, 1, "first message", {1});
  append(transaction, 2, "second message", {1, 2});
  ASSERT_TRUE(disk.open_store()->commit(transaction));
  std::string& file = disk.database_file();
  file[file.find("first message")] ^= 1;
  const QueuePage page = disk.open_store()->read_queue(1, 0, 1000).value();
  EXPECT_EQ(page.unreadable, 1U);
  EXPECT_EQ(page.items.at(0).record, "second message");
  file[file.find("a setting")] ^= 1;
  EXPECT_TRUE(disk.try_open_store().error().damaged);
}

TEST(FullDisk, AStoreStillOpensAndReads) {
  FakeDisk disk;
  const Transaction transaction{.changes = {Change::put("s", "k", "v")}};
  ASSERT_TRUE(disk.open_store()->commit(transaction));
  disk.full = true;
  const auto store = disk.open_store();
  EXPECT_FALSE(store->commit(transaction));
  EXPECT_EQ(store->read("s", "k").value(), "v");
}

TEST(Backup, IsAStoreAndNeverOverwrites) {
  const TempFolder folder;
  const auto data = DataFolder::open(folder / "data");
  ASSERT_TRUE(data->store->commit({.changes = {Change::put("s", "k", std::string(6 << 20, 'v'))}}));
  ASSERT_TRUE(data->store->backup(folder / "weir.db"));
  EXPECT_THAT(data->store->backup(folder / "weir.db").error().message, HasSubstr("exists"));
  EXPECT_EQ(DataFolder::open(folder.path())->store->read("s", "k").value(), std::string(6 << 20, 'v'));
}

TEST(Backup, MakesNoCommitWaitForASyncOfTheCopy) {
  const TempFolder folder;
  FakeDisk disk;
  const auto store = disk.open_store();
  const int syncs = disk.syncs;
  ASSERT_TRUE(store->backup(folder / "weir.db"));
  EXPECT_EQ(disk.syncs, syncs);
}

// Brings SQLite's limit on a row down from a billion bytes.
class ShortRows : public testing::Test {
 protected:
  static constexpr int kLimit = 4000;

  ShortRows() { sqlite3_auto_extension(reinterpret_cast<void (*)()>(lower_limit)); }
  ~ShortRows() override { sqlite3_reset_auto_extension(); }

  static int lower_limit(sqlite3* handle, char**, const sqlite3_api_routines*) {
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, kLimit);
    return SQLITE_OK;
  }

  static std::string numbers(std::size_t size) {
    std::string text;
    for (int i = 0; text.size() < size; ++i) text += fmt::format("<{}>", i);
    return text.substr(0, size);
  }

  FakeDisk disk_;
};

TEST_F(ShortRows, AValueOfAnySizeIsKeptReplacedAndErased) {
  for (const int size : {kLimit / 2, kLimit / 2 + 1, kLimit - 1, 100 * kLimit, kLimit, 0, 100 * kLimit + 1}) {
    ASSERT_TRUE(disk_.open_store()->commit({.changes = {Change::put("s", "k", numbers(size))}}));
    EXPECT_EQ(disk_.open_store()->read("s", "k").value(), numbers(size));
  }
  const auto store = disk_.open_store();
  ASSERT_TRUE(store->commit({.changes = {Change::erase_prefix("s", "")}}));
  EXPECT_LT(store->usage()->bytes, 50'000U);
}

TEST_F(ShortRows, DamageToALongValueIsFoundAtTheStart) {
  ASSERT_TRUE(disk_.open_store()->commit({.changes = {Change::put("s", "k", numbers(3 * kLimit))}}));
  std::string& file = disk_.database_file();
  for (std::size_t at; (at = file.find("<1500>")) != std::string::npos;) file[at] ^= 1;
  EXPECT_TRUE(disk_.try_open_store().error().damaged);
}

}  // namespace
}  // namespace weir::store
