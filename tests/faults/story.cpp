#include "faults/story.h"

#include <numeric>

#include "data/json.h"
#include "faults/node.h"

namespace weir::faults {
namespace {

using broker::Peer;
using Numbers = std::vector<std::int64_t>;

constexpr std::uint32_t kForEver = mqtt::kNeverExpires;
constexpr int kSteps = 900;
constexpr int kShards = 5;

// Each `variant` replaces the rules with ones that keep their state, and one that has none comes and goes.
std::string rules_text(unsigned variant) {
  return fmt::format(R"(
    CREATE STREAM readings AS SELECT sensor, n FROM topic('in/{{sensor}}');
    CREATE RULE plain AS SELECT sensor, n, {0} AS variant FROM readings INTO topic('plain/{{sensor}}', qos => 2);
    CREATE RULE running AS
      SELECT sensor, n, count(*) OVER (PARTITION BY sensor) AS seen, {0} AS variant FROM readings
      INTO topic('running/{{sensor}}', qos => 2);
    CREATE RULE scaled AS
      SELECT sensor, n, count(*) OVER (PARTITION BY sensor, n % {1}) AS seen, {0} AS variant FROM readings
      INTO topic('scaled/{{sensor}}', qos => 2) WITH (latency => '1h');
    CREATE RULE windows AS
      SELECT sensor, count(*) AS size, sum(n) AS total FROM readings GROUP BY sensor, tumble('1s')
      INTO topic('windows/{{sensor}}', qos => 2);
    CREATE RULE chained AS SELECT sensor, n FROM topic('running/+') INTO topic('chained/{{sensor}}', qos => 2);
    {2})",
                     variant, kShards,
                     variant % 2 == 0 ? "" : "CREATE RULE odd AS SELECT n FROM readings INTO topic('odd');");
}

std::int64_t member(const std::string& json, const char* name) {
  Arena arena;
  return json_step(Value::json(json), {name}, arena).as_int();
}

Numbers column(const Peer& peer, const std::string& topic, const char* name = "n") {
  Numbers numbers;
  for (const Peer::Received& message : peer.received) {
    if (message.topic == topic) numbers.push_back(member(message.payload, name));
  }
  return numbers;
}

Numbers first_copies(Numbers numbers) {
  std::set<std::int64_t> seen;
  std::erase_if(numbers, [&](std::int64_t number) { return !seen.insert(number).second; });
  return numbers;
}

std::int64_t sum(const Numbers& numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), std::int64_t{0});
}

// For each number, how many of those so far leave the same remainder.
Numbers running_counts(const Numbers& numbers, int divisor) {
  std::map<std::int64_t, std::int64_t> seen;
  Numbers counts;
  for (const std::int64_t number : numbers) counts.push_back(++seen[number % divisor]);
  return counts;
}

// It publishes 0, 1, 2 and so on.
struct Sensor {
  Sensor(broker::Simulation& simulation, const std::string& topic, std::uint8_t qos, mqtt::Version version)
      : peer(simulation, topic, kForEver, version), topic(topic), qos(qos) {}
  void publish() { peer.publish(topic, fmt::format(R"({{"n":{}}})", published++), qos, qos == 2); }

  Peer peer;
  std::string topic;
  std::uint8_t qos;
  int published = 0;
};

class Story {
 public:
  Story(unsigned seed, Planted planted) : node_(seed, far_), planted_(planted) {}

  Ending run() {
    if (const Result<> told = tell(); told) {
      for (const Sensor& sensor : sensors_) check(sensor);
      expect_equal("what came in over the bridge", first_copies(column(audit_, "far/x")),
                   accepted_by(remote_));
    } else {
      ending_.violations.push_back("the node did not start: " + told.error().message);
    }
    for (const Peer::Received& message : audit_.received)
      ending_.heard.push_back(message.topic + message.payload);
    return std::move(ending_);
  }

 private:
  Result<> tell() {
    sensors_.emplace_back(near_, "in/a", 2, mqtt::Version::k311);
    sensors_.emplace_back(near_, "in/b", 2, mqtt::Version::k5);
    sensors_.emplace_back(near_, "in/c", 1, mqtt::Version::k311);
    WEIR_TRY(node_.start(rules_text(variant_)));
    mqtt::add_property(audit_.hello_properties, mqtt::Property::kReceiveMaximum, 5 + roll(40));
    audit_.subscribe("+/+", {2});
    cloud_.subscribe("in/#", {1});
    calm_down();
    near_.disk.ignores_syncs = planted_ == Planted::kNoSync;
    node_.broker.drops_checkpoints = planted_ == Planted::kDroppedCheckpoint;

    for (int step = 0; step < kSteps; ++step) {
      if (roll(100) < 7) WEIR_TRY(fault());
      work();
      latest_ = std::max(latest_, near_.state().now.wall);
    }
    heal_disk();
    calm_down();
    near_.advance(latest_ - near_.state().now.wall + kMinute);  // Every window closes.
    calm_down();
    return {};
  }

  unsigned roll(unsigned sides) { return near_.random() % sides; }
  Sensor& any_sensor() { return *std::next(sensors_.begin(), roll(sensors_.size())); }
  Peer& any_peer() { return roll(2) == 0 ? audit_ : any_sensor().peer; }

  void work() {
    const unsigned what = roll(100);
    if (what < 16) return any_sensor().publish();
    if (what < 18) return remote_.publish();
    if (what < 38) return void(any_peer().read());
    if (what < 58) return void(any_peer().write());
    if (what < 72) return near_.commit();
    if (what < 86) return node_.run_rules();
    if (what < 93) return node_.bridge().step(near_.state().now);
    if (what < 97) return near_.advance(roll(700) * kMillisecond);
    if (Peer& peer = any_peer(); !peer.is_connected()) peer.connect();
  }

  bool happens(const char* event, unsigned& dice, unsigned share) {
    const bool chosen = dice < share;
    dice -= share;  // Once one is chosen this wraps round, so no later one is.
    ending_.events[event] += chosen ? 1 : 0;
    return chosen;
  }

  Result<> fault() {
    unsigned dice = roll(100);
    if (happens("client's link cut", dice, 12)) any_peer().hang_up();
    if (happens("bridge's link cut", dice, 8)) node_.bridge().cut();
    if (happens("disk full", dice, 5)) near_.disk.full = true;
    if (happens("I/O errors", dice, 5)) near_.disk.cut_power_after(roll(24));
    if (happens("disk mended", dice, 30)) heal_disk();
    if (happens("clock step", dice, 6))
      near_.step_wall_clock((static_cast<Micros>(roll(600)) - 300) * kSecond);
    if (happens("rescaling", dice, 10)) node_.rescale();
    if (happens("reload", dice, 6)) WEIR_TRY(node_.reload(rules_text(++variant_)));
    if (happens("broken reload", dice, 2) &&
        node_.reload(rules_text(variant_ + 1) + "CREATE RULE x AS SELECT 1 FROM y INTO topic('z')"))
      ending_.violations.emplace_back("a broken rule file was taken");
    if (happens("restart", dice, 4)) {
      if (roll(2) == 0) near_.disk.cut_power_after(roll(60));
      node_.stop();
      return restart();
    }
    if (!happens("power loss", dice, 12)) return {};
    // In the middle of a commit, of which any sectors may have been written.
    near_.disk.cut_power_after(roll(24));
    near_.commit();
    any_peer().read();
    ending_.events["checkpoint"] += static_cast<int>(node_.rules().checkpoints());
    return restart();
  }

  Result<> restart() {
    refusals_ += near_.state().counts.messages_refused;
    node_.crash();
    near_.step_wall_clock(roll(3000) * kMillisecond);
    WEIR_TRY(node_.start(rules_text(variant_)));
    if (roll(2) == 0) audit_.connect();
    return {};
  }

  void heal_disk() {
    near_.disk.full = false;
    near_.disk.cut_power_after(-1);
  }

  // Runs everything, with no fault, until nothing more arrives anywhere.
  void calm_down() {
    for (Sensor& sensor : sensors_) sensor.peer.connect();
    audit_.connect();
    for (std::size_t quiet = 0, before = 0; quiet < 6;) {
      node_.run_rules();
      node_.bridge().step(near_.state().now);
      near_.advance(kMillisecond);
      near_.settle();
      far_.settle();
      const std::size_t arrived = audit_.received.size() + cloud_.received.size() +
                                  near_.state().counts.messages_sent + far_.state().counts.messages_received;
      quiet = arrived == std::exchange(before, arrived) ? quiet + 1 : 0;
    }
  }

  void expect_equal(const std::string& what, const Numbers& actual, const Numbers& expected) {
    if (actual == expected) return;
    const auto [got, wanted] = std::ranges::mismatch(actual, expected);
    ending_.violations.push_back(fmt::format("{}: number {} is {}, and should be {}", what,
                                             got - actual.begin(),
                                             got == actual.end() ? "missing" : std::to_string(*got),
                                             wanted == expected.end() ? "absent" : std::to_string(*wanted)));
  }

  // Every message must have had its answer.
  Numbers accepted_by(const Sensor& sensor) {
    Numbers accepted;
    for (const std::string& payload : sensor.peer.accepted) accepted.push_back(member(payload, "n"));
    expect_equal("answers to " + sensor.topic, {std::ssize(accepted) + std::ssize(sensor.peer.refused)},
                 {sensor.published});
    return accepted;
  }

  void check(const Sensor& sensor) {
    const Numbers accepted = accepted_by(sensor);
    // A message that was refused while its commit was in doubt may arrive all the same.
    const auto acknowledged = [&](Numbers numbers) {
      std::erase_if(numbers,
                    [&](std::int64_t n) { return std::ranges::find(accepted, n) == accepted.end(); });
      return numbers;
    };
    const auto expect_delivered = [&](const std::string& what, const Numbers& numbers, bool once) {
      Numbers arrived = acknowledged(once ? numbers : first_copies(numbers)), expected = accepted;
      // A refusal that is lost with its link makes the client send that message again, after later ones.
      if (sensor.peer.hello.version == mqtt::Version::k5 &&
          refusals_ + near_.state().counts.messages_refused > 0) {
        std::ranges::sort(arrived);
        std::ranges::sort(expected);
      }
      expect_equal(what, arrived, expected);
    };
    const std::string name = sensor.topic.substr(sensor.topic.find('/'));
    expect_delivered(sensor.topic, column(audit_, sensor.topic), sensor.qos == 2);
    expect_delivered("over the bridge, " + sensor.topic, column(cloud_, sensor.topic), false);

    // A sensor at QoS 1 may send a message twice, but all rules must agree on what they were sent.
    const Numbers taken = column(audit_, "plain" + name);
    expect_delivered("plain" + name, taken, sensor.qos == 2);
    for (const std::string rule : {"running", "scaled", "chained"})
      expect_equal(rule + name, column(audit_, rule + name), taken);
    expect_equal("counts of running" + name, column(audit_, "running" + name, "seen"),
                 running_counts(taken, 1));
    expect_equal("counts of scaled" + name, column(audit_, "scaled" + name, "seen"),
                 running_counts(taken, kShards));
    expect_equal(
        "sums of windows" + name,
        {sum(column(audit_, "windows" + name, "size")), sum(column(audit_, "windows" + name, "total"))},
        {std::ssize(taken), sum(taken)});

    if (sensor.qos < 2 || taken.empty()) return;
    Numbers retained;
    for (const auto& message : node_.broker.retained(sensor.topic))
      retained.push_back(member(std::string(message->payload), "n"));
    expect_equal("the retained " + sensor.topic, retained, {taken.back()});
  }

  broker::Simulation far_;
  Node node_;
  broker::Simulation& near_ = node_.simulation;
  Planted planted_;
  Peer audit_{near_, "audit", kForEver};
  Peer cloud_{far_, "cloud", kForEver};
  std::list<Sensor> sensors_;
  Sensor remote_{far_, "far/x", 1, mqtt::Version::k5};
  unsigned variant_ = 0;
  std::uint64_t refusals_ = 0;  // In the node's earlier lives.
  Timestamp latest_ = kLongAgo;
  Ending ending_;
};

}  // namespace

Ending run_story(unsigned seed, Planted planted) { return Story(seed, planted).run(); }

}  // namespace weir::faults
