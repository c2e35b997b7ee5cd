#include "udp/instances.h"

#include <gtest/gtest.h>
#include <poll.h>

#include <numeric>

#include "base/bytes.h"

namespace weir::udp {
namespace {

using offload::Message;

void await_datagram(int socket) {
  pollfd watched{socket, POLLIN, 0};
  ASSERT_EQ(poll(&watched, 1, 60'000), 1);
}

TEST(Instances, TakesTheRowsThatWaitBeforeGivingUpOnThem) {
  constexpr std::int64_t kLast = Receiver::kBatch + 10;
  const Descriptor host = bind_socket({"127.0.0.1", 0}).value();
  const std::vector<std::string> remote{local_endpoint(host.get()).text()};
  std::vector<std::uint64_t> released;
  const auto take = [&](const Message& row) { released.push_back(row.position); };
  const std::unique_ptr<Instances> instances = Instances::open(remote, take, [] {}).value();
  const Lane lane{.action = 7, .source = std::make_shared<plan::UdpSource>()};
  instances->follow(std::array{&lane});

  const auto answer = [&](std::int64_t window) {
    std::string row;
    ByteWriter out(row);
    out.fixed(std::int64_t{0});
    out.fixed(window);
    out.text("");
    Sender sender;
    offload::append_message({.kind = Message::Kind::Row, .action = lane.action, .body = row},
                            sender.add(local_endpoint(instances->socket())));
    EXPECT_EQ(sender.send(host.get()), 0U);
    await_datagram(instances->socket());
  };
  Receiver receiver;
  answer(kLast);
  instances->collect(receiver, 0);
  for (std::int64_t window = 0; window < kLast; ++window) answer(window);
  instances->keep_up(receiver, offload::Merger::kPatience);

  std::vector<std::uint64_t> all(kLast + 1);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(released, all);
  EXPECT_EQ(instances->lost_windows(lane.action), 0U);
}

}  // namespace
}  // namespace weir::udp
