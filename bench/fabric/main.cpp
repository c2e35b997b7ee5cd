// Counts packets and false positives with the fabric's own encoding and router, on modelled switches, and
// times the work of a subscription. bench/fabric_live.py measures real switches.
#include <fmt/core.h>

#include <ctime>

#include "base/check.h"
#include "fat_tree.h"
#include "workload.h"

namespace weir::bench {
namespace {

constexpr std::size_t kEvents = 10'000, kSample = 5000, kHosts = FatTree::kHosts, kNoBudget = 500'000;
constexpr unsigned kSeed = 1;
const fabric::Settings kDefaults;

struct Data {
  std::string_view name;
  bool skewed;
  bool medians;
};
constexpr Data kData[] = {
    {"uniform", false, false}, {"skewed", true, false}, {"skewed, median cuts", true, true}};

struct Setup {
  Data data;
  std::size_t subscriptions = 1000;
  int bits = kDefaults.bits;
  std::size_t budget = kDefaults.flow_budget;
  std::size_t prefixes = kDefaults.prefixes;
};

struct Outcome {
  double wanting = 0;  // These six are per event.
  double fabric = 0;
  double fabric_unchecked = 0;  // If nodes also sent what nobody wants.
  double exact = 0;             // With no false positive.
  double broker = 0;
  double flooding = 0;
  double false_positives = 0;  // A share of what hosts receive.
  std::size_t flows = 0;
};

// The sample is drawn either way, so that the rest of the workload is the same.
fabric::Space space_for(const Setup& setup, Workload& workload) {
  std::vector<fabric::Point> sample(kSample);
  for (fabric::Point& point : sample) point = workload.point();
  if (!setup.data.medians) sample.clear();
  return {std::vector<fabric::Interval>(kDimensions, {0, 1}), setup.bits, std::move(sample)};
}

Outcome measure(const Setup& setup) {
  Workload workload(setup.data.skewed, kSeed);
  const fabric::Space space = space_for(setup, workload);
  FatTree network(setup.budget);
  std::array<std::vector<fabric::Box>, kHosts> boxes;
  for (std::size_t i = 0; i < setup.subscriptions; ++i)
    network.subscribe(i % kHosts,
                      space.cover({&boxes[i % kHosts].emplace_back(workload.box()), 1}, setup.prefixes));

  Outcome total{.flows = network.most_flows()};
  std::array<double, kHosts> broker_at{};
  double needed = 0, received = 0;
  for (std::size_t i = 0; i < kEvents; ++i) {
    const fabric::Point point = workload.point();
    const std::size_t from = workload.below(kHosts);
    const FatTree::Journey journey = network.send(from, space.encode(point).value());
    // A broker gets each event, and sends one copy to each other host that wants it.
    std::vector<std::size_t> ends{from};
    for (std::size_t host = 0; host < kHosts; ++host) {
      if (host == from ||
          std::ranges::none_of(boxes[host], [&](const auto& box) { return holds(box, point); }))
        continue;
      WEIR_CHECK(journey.reached[host]);
      ends.push_back(host);
    }
    for (std::size_t at = 0; at < kHosts; ++at)
      for (const std::size_t end : ends) broker_at[at] += static_cast<double>(FatTree::distance(at, end));
    const auto reached = static_cast<double>(std::ranges::count(journey.reached, true));
    const double links = static_cast<double>(journey.links) / kEvents, sent = ends.size() > 1;
    needed += static_cast<double>(ends.size() - 1);
    received += sent * reached;
    total.fabric += sent * links;
    total.fabric_unchecked += links;
    total.exact += static_cast<double>(FatTree::least_links(ends)) / kEvents;
    total.flooding += static_cast<double>(network.flood(from).links) / kEvents;
  }
  total.wanting = needed / kEvents;
  total.broker = std::ranges::min(broker_at) / kEvents;
  total.false_positives = 1 - needed / received;
  return total;
}

std::string budget_text(std::size_t budget) { return budget == kNoBudget ? "none" : std::to_string(budget); }

void traffic() {
  fmt::print(
      "Packets on links for each event. In brackets: if nodes also sent what nobody wants.\n\n"
      "| Data | Subscriptions | Hosts that want it | Fabric | Broker | Flooding | Fabric / broker | At best "
      "|\n"
      "|---|---|---|---|---|---|---|---|\n");
  for (const Data& data : {kData[0], kData[2]}) {
    for (const std::size_t subscriptions : {100, 1000, 10'000}) {
      const Outcome got = measure({data, subscriptions});
      fmt::print("| {} | {} | {:.2f} | {:.1f} ({:.1f}) | {:.1f} | {:.1f} | {:.2f} | {:.2f} |\n", data.name,
                 subscriptions, got.wanting, got.fabric, got.fabric_unchecked, got.broker, got.flooding,
                 got.fabric / got.broker, got.exact / got.broker);
    }
  }
}

void false_positives() {
  fmt::print(
      "\nWith 1000 subscriptions: false positives, traffic as a share of the broker's, and flows in the "
      "fullest switch.\n\n"
      "| Bits | Flow budget | Prefixes |");
  for (const Data& data : kData) fmt::print(" {} |", data.name);
  fmt::print("\n|---|---|---|---|---|---|\n");
  const auto row = [](int bits, std::size_t budget, std::size_t prefixes) {
    fmt::print("| {} | {} | {} |", bits, budget_text(budget), prefixes);
    for (const Data& data : kData) {
      const Outcome got = measure({.data = data, .bits = bits, .budget = budget, .prefixes = prefixes});
      fmt::print(" {:.0f}%, {:.2f}, {} |", 100 * got.false_positives, got.fabric / got.broker, got.flows);
    }
    fmt::print("\n");
  };
  for (const int bits : {6, 12, 18, 24}) row(bits, kNoBudget, kDefaults.prefixes);
  for (const std::size_t budget : {100, 500, 2000, 8000}) row(kDefaults.bits, budget, kDefaults.prefixes);
  for (const std::size_t budget : {std::size_t{2000}, kNoBudget}) row(kDefaults.bits, budget, 256);
}

void cost() {
  constexpr std::size_t kTimed = 500;
  fmt::print(
      "\nCPU time and flow changes for one more subscription, over the last {}.\n\n"
      "| Data | Flow budget | At 1000 | At 10000 |\n|---|---|---|---|\n",
      kTimed);
  for (const Data& data : {kData[0], kData[2]}) {
    for (const std::size_t budget : {kDefaults.flow_budget, kNoBudget}) {
      Workload workload(data.skewed, kSeed);
      const fabric::Space space = space_for({data}, workload);
      FatTree network(budget);
      fmt::print("| {} | {} |", data.name, budget_text(budget));
      for (std::size_t done = 0; done < 10'000;) {
        const std::clock_t start = std::clock();
        std::size_t changes = 0;
        for (std::size_t i = 0; i < kTimed; ++i) {
          const fabric::Box box = workload.box();
          changes += network.subscribe(done++ % kHosts, space.cover({&box, 1}, kDefaults.prefixes));
        }
        const double micros = 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
        if (done == 1000 || done == 10'000)
          fmt::print(" {:.0f} µs, {:.0f} flows |", micros / kTimed, static_cast<double>(changes) / kTimed);
      }
      fmt::print("\n");
    }
  }
}

}  // namespace
}  // namespace weir::bench

int main() {
  fmt::print(
      "The switches are modelled: these are counts of packets, and say nothing of hardware latency.\n\n");
  weir::bench::traffic();
  weir::bench::false_positives();
  weir::bench::cost();
}
