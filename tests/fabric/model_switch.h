#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace weir::fabric {

// An OpenFlow 1.3 switch, written from the specification's byte offsets and sharing nothing with the
// controller. It takes its messages a few at a time, and reorders flow changes as far as barriers allow.
class ModelSwitch {
 public:
  using Copies = std::vector<std::pair<std::uint32_t, std::string>>;  // Ports and frames.

  ModelSwitch(std::uint64_t id, std::mt19937& random) : id_(id), random_(&random) {}

  std::map<std::uint32_t, bool> ports;  // Whether each is up.
  std::size_t capacity = SIZE_MAX;
  int turns_for_a_flow = 0;  // For which each change holds up the messages behind it.
  bool counts_flows = true;
  std::size_t most_flows = 0;
  std::size_t flow_mods = 0;
  std::size_t packet_outs = 0;
  std::string to_controller;

  std::size_t flows() const { return flows_.size(); }

  void connect() {
    inbox_.clear();
    to_controller.clear();
    reply(0, 1, "");
  }
  void clear_flows() { flows_.clear(); }
  void evict_longest_prefix() {
    flows_.erase(std::ranges::find_if(flows_, [](const auto& flow) { return flow.first.first < 60100; }));
  }
  void set_port(std::uint32_t port, bool up) {
    ports[port] = up;
    reply(12, 0, be(2, 1) + zeros(7) + describe(port));
  }
  void receive(std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(inbox_.back().size()))
      inbox_.emplace_back(bytes.substr(0, at(bytes, 2, 2)));
  }

  // Gives the frames that the controller had it send.
  Copies work(std::size_t messages) {
    Copies copies;
    if (busy_turns_ > 0) --busy_turns_;
    for (; messages > 0 && !inbox_.empty() && busy_turns_ == 0; --messages) {
      const auto others =
          std::ranges::find_if(inbox_, [](const std::string& message) { return message[1] != 14; });
      const auto next = inbox_.begin() + (*random_)() % std::max<std::size_t>(1, others - inbox_.begin());
      const std::string message = std::move(*next);
      inbox_.erase(next);
      handle(message, copies);
    }
    return copies;
  }

  Copies forward(std::uint32_t in_port, const std::string& frame) {
    Copies copies;
    for (const auto& [key, flow] : flows_) {
      if (!matches(key.second, frame)) continue;
      if (!flow.instructions.empty())
        act(std::string_view(flow.instructions).substr(8), in_port, frame, copies);
      break;
    }
    return copies;
  }

 private:
  struct Flow {
    std::uint64_t cookie;
    std::string instructions;
  };

  static std::uint64_t at(std::string_view bytes, std::size_t offset, std::size_t width) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < width; ++i)
      value = value * 256 + static_cast<unsigned char>(bytes.at(offset + i));
    return value;
  }
  static std::string be(std::uint64_t value, std::size_t width) {
    std::string bytes(width, 0);
    for (; width > 0; value /= 256) bytes[--width] = static_cast<char>(value % 256);
    return bytes;
  }
  static std::string zeros(std::size_t count) { return std::string(count, 0); }

  // Where in a UDP over IPv6 frame each OXM field lies.
  static std::size_t offset_of(std::uint64_t oxm) {
    static const std::map<std::uint64_t, std::size_t> offsets{{3, 0}, {5, 12}, {10, 20}, {16, 56}, {27, 38}};
    return offsets.at(oxm >> 9 & 0x7f);
  }

  static bool matches(std::string_view match, const std::string& frame) {
    for (std::size_t next = 4, end = at(match, 2, 2); next < end;) {
      const std::uint64_t oxm = at(match, next, 4);
      const bool masked = (oxm & 0x100) != 0;
      const std::size_t width = (oxm & 0xff) / (masked ? 2 : 1), offset = offset_of(oxm);
      for (std::size_t i = 0; i < width; ++i)
        if ((frame[offset + i] & (masked ? match[next + 4 + width + i] : '\xff')) != match[next + 4 + i])
          return false;
      next += 4 + (oxm & 0xff);
    }
    return true;
  }

  void reply(int type, std::uint64_t xid, const std::string& body) {
    to_controller += be(4, 1) + be(type, 1) + be(8 + body.size(), 2) + be(xid, 4) + body;
  }
  void refuse(const std::string& message, int type, int code) {
    reply(1, at(message, 4, 4), be(type, 2) + be(code, 2) + message.substr(0, 64));
  }
  std::string describe(std::uint32_t port) const {
    return be(port, 4) + zeros(32) + be(ports.at(port) ? 4 : 1, 4) + zeros(24);
  }

  void act(std::string_view actions, std::uint32_t in_port, std::string frame, Copies& copies) {
    for (; !actions.empty(); actions.remove_prefix(at(actions, 2, 2))) {
      const auto argument = static_cast<std::uint32_t>(at(actions, 4, 4));
      if (at(actions, 0, 2) == 25) {
        frame.replace(offset_of(argument), argument & 0xff, actions.substr(8, argument & 0xff));
      } else if (argument == 0xfffffffd) {
        reply(10, 0,
              be(0xffffffff, 4) + be(frame.size(), 2) + be(1, 1) + zeros(9) + be(0x0001000c'80000004, 8) +
                  be(in_port, 4) + zeros(6) + frame);
      } else if (argument != in_port && ports.at(argument)) {
        copies.emplace_back(argument, frame);
      }
    }
  }

  void modify(const std::string& message) {
    const std::size_t match_size = (at(message, 50, 2) + 7) / 8 * 8;
    const std::pair key(at(message, 30, 2), message.substr(48, match_size));
    ++flow_mods;
    busy_turns_ = turns_for_a_flow;
    if (message[25] == 4) {
      EXPECT_EQ(at(message, 16, 8), UINT64_MAX) << "a delete must name its cookie";
      flows_.erase(key);
    } else if (flows_.size() == capacity && !flows_.contains(key)) {
      refuse(message, 5, 1);  // FLOW_MOD_FAILED, TABLE_FULL
    } else {
      EXPECT_EQ(message[25], 0);
      flows_[key] = {at(message, 8, 8), message.substr(48 + match_size)};
      most_flows = std::max(most_flows, flows_.size());
    }
  }

  void packet_out(const std::string& message, Copies& copies) {
    ++packet_outs;
    if (!ports.at(at(message, 28, 4))) return refuse(message, 2, 4);  // BAD_ACTION, BAD_OUT_PORT
    act(message.substr(24, at(message, 16, 2)), 0, message.substr(24 + at(message, 16, 2)), copies);
  }

  void handle(const std::string& message, Copies& copies) {
    const std::uint64_t type = at(message, 1, 1), xid = at(message, 4, 4);
    if (type == 2) reply(3, xid, message.substr(8));
    if (type == 5) reply(6, xid, be(id_, 8) + zeros(16));
    if (type == 13) packet_out(message, copies);
    if (type == 14) modify(message);
    if (type == 20) reply(21, xid, "");
    if (type != 18) return;
    const std::uint64_t kind = at(message, 8, 2);
    const auto part = [&](const std::string& body, bool more) {
      reply(19, xid, be(kind, 2) + be(more, 2) + zeros(4) + body);
    };
    if (kind == 2 && !counts_flows) return refuse(message, 1, 2);  // BAD_REQUEST, BAD_MULTIPART
    if (kind == 2) return part(zeros(16) + be(flows_.size(), 4) + zeros(4), false);
    if (kind == 13)
      for (const auto& [port, up] : ports) part(describe(port), true);
    if (kind == 1) {
      for (const auto& [key, flow] : flows_) {
        const std::string tail = key.second + flow.instructions;
        part(be(48 + tail.size(), 2) + zeros(10) + be(key.first, 2) + zeros(10) + be(flow.cookie, 8) +
                 zeros(16) + tail,
             true);
      }
    }
    part("", false);
  }

  std::uint64_t id_;
  std::mt19937* random_;
  std::deque<std::string> inbox_;
  int busy_turns_ = 0;
  std::map<std::pair<std::uint64_t, std::string>, Flow, std::greater<>> flows_;  // By priority and match.
};

}  // namespace weir::fabric
