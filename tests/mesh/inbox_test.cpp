#include "mesh/exchange/inbox.h"

#include <gtest/gtest.h>

#include <future>

#include "base/bytes.h"
#include "cluster/memory_network.h"
#include "connectors/fake_store.h"

namespace weir::mesh {
namespace {

// Its cursor is past the log's end, so the inbox syncs in the middle of its first check of the log.
struct StoreOfLostInbox : connectors::FakeStore {
  StoreOfLostInbox() : FakeStore(Contents{{{"cluster.meta", "inbox"}, "9"}}) {}

  Result<> sync() override {
    if (during_check) std::exchange(during_check, nullptr)();
    return {};
  }
  Result<> commit(broker::Commit commit) override {
    if (commit.changes.front().value == "2") took_second.set_value();
    return {};
  }

  std::function<void()> during_check;
  std::promise<void> took_second;
};

TEST(InboxBell, IsHeardWhileTheLogIsBeingChecked) {
  cluster::Memory memory;
  cluster::MemoryNetwork network(memory, "a");
  const std::unique_ptr<Log> log = network.log(Inbox::log_of(network.self()));
  ASSERT_TRUE(log->create(0));

  StoreOfLostInbox store;
  store.during_check = [&] {
    const Record empty{"seed", ""};
    EXPECT_TRUE(log->append(1, {&empty, 1}));
    std::string bell;
    ByteWriter(bell).varint(2);
    network.signal("", Inbox::bell_subject(network.self()), bell);
    network.deliver_signals();
  };
  const std::future<void> taken = store.took_second.get_future();
  Inbox inbox(network, store);
  ASSERT_TRUE(inbox.start());
  // Without the bell, the record is found by a poll after two seconds.
  EXPECT_EQ(taken.wait_for(std::chrono::milliseconds(1800)), std::future_status::ready);
}

}  // namespace
}  // namespace weir::mesh
