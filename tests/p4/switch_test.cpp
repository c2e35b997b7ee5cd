// The generated program, compiled by p4c and run in BMv2, against the user-space back end.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "offload/p4/entries.h"
#include "offload/reference.h"
#include "p4/plans.h"
#include "p4/software_switch.h"
#include "support/temp_folder.h"

namespace weir::offload::p4 {
namespace {

using namespace std::string_literals;
using Frames = SoftwareSwitch::Frames;
using Kind = Message::Kind;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr unsigned kServerPort = 1;
constexpr std::size_t kIpStart = 14, kUdpStart = 34, kPayloadStart = 42;
constexpr Field kIpLength{16, 2}, kFragment{20, 2}, kIpChecksum{24, 2}, kSource{26, 4}, kDestination{30, 4},
    kUdpPort{36, 2}, kUdpLength{38, 2}, kUdpChecksum{40, 2};
constexpr std::int64_t kSubnet = 0x0a000000, kSwitch = kSubnet + 254;

const Network kNetwork{
    "10.0.0.254",
    "10.0.0.1",
    {{"10.0.0.2", 7100}, {"10.0.0.3", 7101}, {"10.0.0.3", 7102}},
    {{"10.0.0.1", {1, "02:00:00:00:00:01"}}, {"10.0.0.2", {2, "02:00:00:00:00:02"}}, {"10.0.0.3", {3}}},
    SoftwareSwitch::kPorts};

// RFC 1071.
std::int64_t checksum(std::string bytes) {
  bytes += '\0';
  std::int64_t sum = 0;
  for (std::uint16_t i = 0; i + 1U < bytes.size(); i += 2) sum += Field{i, 2}.read(bytes);
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return 0xffff - sum;
}

std::string sealed(std::string frame) {
  kIpChecksum.write(0, frame);
  kUdpChecksum.write(0, frame);
  kIpChecksum.write(checksum(frame.substr(kIpStart, 20)), frame);
  const std::int64_t sum =
      checksum("\0\x11"s + frame.substr(kUdpLength.offset, 2) + frame.substr(kSource.offset));
  kUdpChecksum.write(sum == 0 ? 0xffff : sum, frame);
  return frame;
}

std::string with(std::string frame, Field field, std::int64_t value) {
  field.write(value, frame);
  return frame;
}

// From 10.0.0.9:5000 to the server, and padded as Ethernet does.
std::string frame_of(const std::string& datagram) {
  std::string frame =
      "\2\0\0\0\0\1\2\0\0\0\0\x09\x08\0\x45\0LL\0\0\0\0\x40\x11SS\x0a\0\0\x09\x0a\0\0\1\x13\x88\x1b\x58LLSS"s +
      datagram;
  kIpLength.write(std::ssize(frame) - kIpStart, frame);
  kUdpLength.write(std::ssize(frame) - kUdpStart, frame);
  frame = sealed(frame);
  frame.resize(std::max<std::size_t>(frame.size(), 60));
  return frame;
}

std::string hex(std::string_view bytes) {
  return fmt::format("{:02x}", fmt::join(std::vector<unsigned char>(bytes.begin(), bytes.end()), ""));
}

// What reached each destination, in order.
struct Deliveries {
  std::map<std::string, std::vector<std::string>> payloads;
  std::vector<std::string> ticks;

  void add(unsigned port, std::int64_t address, std::int64_t udp_port, std::string_view payload) {
    payloads[fmt::format("port {}, 10.0.0.{}:{}", port, address - kSubnet, udp_port)].push_back(hex(payload));
  }
};

class Switch : public testing::Test {
 protected:
  void SetUp() override {
    if (const std::string obstacle = SoftwareSwitch::obstacle(); !obstacle.empty()) GTEST_SKIP() << obstacle;
  }

  template <typename T>
  static T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    return detail::unwrap(std::move(result));
  }

  void start(std::uint16_t datagram_bytes) {
    shape_ = must(Shape::of({.datagram_bytes = datagram_bytes}, Plans::kFields, 1024));
    must(switch_.start(write_program(shape_)));
  }

  // As `weir offload p4 --since` does.
  void change_to(const Plan& plan) {
    must(validate(plan));
    SwitchState state = must(SwitchState::after(given_));
    EXPECT_THAT(must(install(plan, shape_, kNetwork, 16, state)), IsEmpty());
    must(switch_.give(state.commands().substr(given_.size())));
    given_ = state.commands();
    reference_.update(plan);
  }

  Deliveries from_switch(const std::vector<std::string>& datagrams) {
    Frames frames;
    for (const std::string& datagram : datagrams) frames.push_back(frame_of(datagram));
    const std::vector<Frames> left = must(switch_.exchange(frames));
    Deliveries deliveries;
    for (unsigned port = 0; port < left.size(); ++port) {
      for (const std::string& frame : left[port]) {
        const std::string payload = frame.substr(kPayloadStart, kUdpLength.read(frame) - 8);
        EXPECT_EQ(checksum(frame.substr(kIpStart, 20)), 0);
        if (kSource.read(frame) == kSwitch) {
          EXPECT_EQ(frame.size(), kIpStart + kIpLength.read(frame));
          if (const Message message = parse_message(payload).value(); message.kind == Kind::Tick) {
            deliveries.ticks.emplace_back(message.body);
            continue;
          }
        }
        deliveries.add(port, kDestination.read(frame), kUdpPort.read(frame), payload);
      }
    }
    return deliveries;
  }

  Deliveries from_reference(const std::vector<std::string>& datagrams) {
    Deliveries deliveries;
    for (const std::string& datagram : datagrams) {
      reference_.process(datagram, 0, [&](const Message& message) {
        if (message.kind == Kind::Tick) return;
        ++seen_[message.kind];
        std::string payload;
        append_message(message, payload);
        if (message.kind == Kind::Passed || message.kind == Kind::Short) payload = datagram;
        if (message.kind != Kind::Event) return deliveries.add(kServerPort, kSubnet + 1, 7000, payload);
        const unsigned listed = message.instance % 3, host = listed == 0 ? 2 : 3;
        deliveries.add(host, kSubnet + host, 7100 + listed, payload);
      });
    }
    return deliveries;
  }

  void compare_random_plans(std::uint16_t datagram_bytes, int rounds) {
    Plans plans(datagram_bytes, datagram_bytes);
    for (int round = 0; round < rounds; ++round) {
      change_to(plans.next());
      std::vector<std::string> datagrams(500);
      for (std::string& datagram : datagrams) datagram = plans.datagram();
      ASSERT_EQ(from_switch(datagrams).payloads, from_reference(datagrams).payloads) << "round " << round;
    }
    for (const Kind kind :
         {Kind::Passed, Kind::Short, Kind::Event, Kind::Summary, Kind::Match, Kind::Untimely})
      EXPECT_GT(seen_[kind], 20) << static_cast<int>(kind);
  }

  Plan splitter(std::uint32_t id, Window window, std::optional<Field> key = {}) const {
    return {.port = 7000,
            .datagram_bytes = shape_.datagram_bytes,
            .other_streams = Stream{id, window},
            .actions = {{id, {.stage = Action::Stage::Split, .key = key}}}};
  }

  std::string event(Field field, std::int64_t value) const {
    return with(std::string(shape_.datagram_bytes, '\0'), field, value);
  }

  void check_published_example() {
    change_to(splitter(1'000'001, {Window::Kind::Count, 4, 1, 5}));
    std::vector<std::string> instances(8);
    for (const Frames& frames : must(switch_.exchange(Frames(8, frame_of(event(Plans::kId, 0)))))) {
      for (const std::string& frame : frames) {
        const Message message = parse_message(frame).value();
        instances.at(message.position) += static_cast<char>('0' + message.instance);
        std::ranges::sort(instances[message.position]);
      }
    }
    EXPECT_THAT(instances, ElementsAre("0", "01", "012", "0123", "1234", "0234", "0134", "0124"));
  }

  void check_what_is_left_alone() {
    change_to(splitter(1'000'002, {}, Plans::kId));
    const std::string sound = frame_of(event(Plans::kId, 3));
    const Frames untouched = {
        sealed(with(sound, kUdpPort, 7001)),     sealed(with(sound, kDestination, kSubnet + 7)),
        sealed(with(sound, kFragment, 0x2000)),  sealed(with(sound, kFragment, 5)),
        with(sound, {kPayloadStart + 4, 1}, 77), with(sound, kIpChecksum, 1),
        sound.substr(0, sound.size() - 1),       sealed(with(sound, kUdpLength, 200)),
        frame_of(event(Plans::kId, 3 + 16))};  // Its cell is taken.
    // A checksum of 0 means none, and so a sum of 0 is written as 0xffff.
    const std::string all_ones = sealed(with(sound, {kPayloadStart + 2, 2}, kUdpChecksum.read(sound)));
    ASSERT_EQ(kUdpChecksum.read(all_ones), 0xffff);
    Frames frames = {sound, with(sound, kUdpChecksum, 0), all_ones, sealed(with(sound, kSource, kSwitch))};
    frames.insert(frames.end(), untouched.begin(), untouched.end());
    const std::vector<Frames> left = must(switch_.exchange(frames));
    EXPECT_EQ(left[kServerPort], untouched);
    EXPECT_EQ(left[2].size(), 3U);
  }

  void check_ticks() {
    Plan plan = splitter(1'000'003, {Window::Kind::Time, kSecond, kSecond, 2});
    plan.clock = Clock{Plans::kTime};
    change_to(plan);
    ::usleep(20'000);
    std::vector<std::string> datagrams;
    for (int i = 0; i < 200; ++i) datagrams.push_back(event(Plans::kTime, kDay + i * kMillisecond));
    Timestamp last = kDay - 1;
    for (const std::string& tick : from_switch(datagrams).ticks) {
      EXPECT_LE(Plans::kTime.read(tick) - last, 10 * kMillisecond);
      last = Plans::kTime.read(tick);
    }
    EXPECT_GE(last, kDay + 190 * kMillisecond);
  }

 private:
  TempFolder folder_;
  SoftwareSwitch switch_{folder_.path()};
  Shape shape_;
  std::string given_;
  Reference reference_{{}};
  std::map<Kind, int> seen_;
};

// One test for each shape, since compiling takes most of the time.
TEST_F(Switch, GivesWhatUserSpaceDoesAsPlansChange) {
  start(37);
  check_published_example();
  check_what_is_left_alone();
  check_ticks();
  compare_random_plans(37, 30);
}

TEST_F(Switch, GivesWhatUserSpaceDoesForTheLongestDatagram) {
  start(kMaxDatagramBytes);
  compare_random_plans(kMaxDatagramBytes, 10);
}

}  // namespace
}  // namespace weir::offload::p4
