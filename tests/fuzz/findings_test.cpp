// The faults that fuzzing has led to, each with its whole kind.
#include <absl/time/internal/cctz/include/cctz/zone_info_source.h>
#include <gmock/gmock.h>

#include "broker/records.h"
#include "broker/restore.h"
#include "broker/simulation.h"
#include "data/time_text.h"
#include "dataflow/checkpoint.h"
#include "format/sparkplug_births.h"
#include "fuzz/fuzz.h"
#include "store/message_log.h"

namespace weir::fuzz {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

constexpr Timestamp kNow = 1'700'000'000 * kSecond;

template <typename T>
std::string bytes_of(T number) {
  std::string bytes;
  ByteWriter(bytes).fixed(number);
  return bytes;
}

// A rule over topic `in`, and the messages {"v": 0}, {"v": 1} and so on, a second apart.
struct Rule {
  explicit Rule(std::string_view query, int messages = 0) {
    const auto script = dataflow::Script::parse(
        fmt::format("CREATE STREAM s AS SELECT * FROM topic('in', time => t, lateness => '2s');"
                    "CREATE RULE r AS {} INTO topic('out')",
                    query),
        "rules");
    WEIR_CHECK(program.apply(program.edit_for_files({&script.value(), 1}).value()));
    for (int n = 0; n < messages; ++n) {
      const std::string payload = fmt::format(R"({{"t":{},"v":{}}})", kNow / kSecond + n, n);
      program.engine().ingest({"in", payload, kNow + n * kSecond});
      program.engine().advance(kNow + n * kSecond);
    }
  }
  dataflow::Flow& flow() { return *program.objects().at("rule r").flow; }

  dataflow::Discard nowhere;
  dataflow::Program program{nowhere, {}};
};

// Puts the largest number in place of each stored word that `is_wanted`, one at a time.
void expect_each_refused(std::string_view query, bool (*is_wanted)(std::int64_t)) {
  dataflow::Flow::State state = Rule(query, 9).flow().save();
  ASSERT_TRUE(Rule(query).flow().load(state)) << query;
  int tried = 0;
  const auto damage = [&](std::string& bytes) {
    for (std::size_t at = 0; at + 8 <= bytes.size(); ++at) {
      const std::string word = bytes.substr(at, 8);
      if (!is_wanted(ByteReader(word).fixed<std::int64_t>())) continue;
      ++tried;
      bytes.replace(at, 8, bytes_of(INT64_MAX));
      EXPECT_FALSE(Rule(query).flow().load(state)) << query << " at " << at;
      bytes.replace(at, 8, word);
    }
  };
  for (operators::Snapshot& snapshot : state.operators) {
    damage(snapshot.shared);
    for (auto& [group, bytes] : snapshot.groups) damage(bytes);
  }
  EXPECT_GT(tried, 0) << query;
}

TEST(StoredState, IsRefusedWithATimeThatWouldOverflow) {
  for (const char* query : {"SELECT time_weighted_avg(v), first(v) FROM s GROUP BY hop('8s', every => '4s')",
                            "SELECT count(DISTINCT v > 1) FROM s GROUP BY session('5s')",
                            "SELECT deadband(v, 2, heartbeat => '9s') OVER () FROM s",
                            "SELECT alarm FROM s ALARM WHEN v > 1 FOR '1m'",
                            "SELECT * FROM s MATCH_RECOGNIZE (MEASURES count(*) AS n PATTERN (A+ B) WITHIN "
                            "'1m' DEFINE B AS v < 0)",
                            "SELECT a.v FROM s a JOIN s b ON a.v = b.v AND b.event_time BETWEEN a.event_time "
                            "AND a.event_time + '1s'"})
    expect_each_refused(query, [](std::int64_t word) { return word > kNow - kHour && word < kNow + kHour; });
}

TEST(StoredState, IsRefusedWithACountThatWouldOverflow) {
  for (const char* call : {"count(*)", "avg(0.5)", "count_if(true)", "row_number() OVER ()"})
    expect_each_refused(fmt::format("SELECT {} FROM topic('in')", call),
                        [](std::int64_t word) { return word == 9; });
}

TEST(StoredState, IsRefusedWithClocksThatWouldOverflow) {
  const char* query = "SELECT count(*) FROM s GROUP BY tumble('1m')";
  std::string clocks;
  ByteWriter out(clocks);
  Rule(query, 1).program.engine().save(out);
  std::vector<bool> accepted;
  for (std::size_t at = 0; (at = clocks.find(bytes_of(kNow), at)) != std::string::npos; at += 8) {
    const std::string damaged = std::string(clocks).replace(at, 8, bytes_of(INT64_MIN));
    ByteReader in(damaged);
    Rule(query).program.engine().load(in);
    accepted.push_back(in.ok());
  }
  // The fourth is a watermark's source, for which any time so early means "none yet".
  EXPECT_THAT(accepted, ElementsAre(false, false, false, true, false));
}

TEST(StoredState, RunsToItsEndWithAClockAtTheEndOfTime) {
  Rule rule("SELECT alarm FROM s ALARM WHEN v > 1 FOR '1m'", 4);
  rule.flow().readers().front().finish({kNever}, rule.program.engine().turn());
  EXPECT_EQ(rule.flow().plan().root().counters().rows_out, 1);
}

TEST(StoredState, IsRefusedWithAPatternsTimerAndNoRows) {
  const char* query =
      "SELECT * FROM topic('in') MATCH_RECOGNIZE (MEASURES count(*) AS n PATTERN (A B) DEFINE B AS v < 0)";
  dataflow::Flow::State state = Rule(query, 1).flow().save();
  // An empty key, its timer, when it was touched, and its number of matches come before its rows.
  std::string& key = state.operators.back().groups.begin()->second;
  key = key.substr(0, 1 + 8 + 1 + 8) + '\0';
  EXPECT_FALSE(Rule(query).flow().load(state));
}

TEST(StoredValue, KeepsThePromisesOfItsType) {
  const auto reread = [](Value value) {
    std::string bytes;
    ByteWriter out(bytes);
    write_value(out, value);
    ByteReader in(bytes);
    const Value read = read_value(in);
    return in.ok() ? std::optional(read.type()) : std::nullopt;
  };
  for (const char* json : {"", "[", "{\"a\"}", "7", "[\n]", "[\"\xff\"]"})
    EXPECT_EQ(reread(Value::json(json)), std::nullopt) << json;
  EXPECT_EQ(reread(Value::json(std::string(300, '[') + std::string(300, ']'))), Type::Json);
  EXPECT_EQ(reread(Value::text("\xff")), Type::Bytes);
  EXPECT_EQ(reread(Value::time(INT64_MAX)), std::nullopt);
  EXPECT_EQ(reread(Value::interval(INT64_MIN)), std::nullopt);
  EXPECT_EQ(reread(Value::interval(0, INT32_MIN)), std::nullopt);
  EXPECT_EQ(reread(Value::interval(-kMaxDuration, 120'000)), Type::Interval);
}

std::string stored(const broker::Message& message) {
  std::string bytes;
  ByteWriter out(bytes);
  write_message(out, message);
  return bytes;
}

TEST(StoredMessage, ThatNoClientCouldBeSentIsPassedOver) {
  broker::Simulation sim;
  broker::Peer peer(sim, "peer", 100);
  peer.subscribe("#", {1});
  peer.hang_up();
  sim.settle();
  const std::pair<broker::Message, std::string> damaged[] = {{{"a/#", "wildcard"}, "\x01"},
                                                             {{"a", "property", "\x7f"}, "\x01"},
                                                             {{"a", "arrival", "", INT64_MIN}, "\x01"},
                                                             {{"a", "expiry", "", 0, INT64_MIN}, "\x01"},
                                                             {{"a", "no note"}, ""},
                                                             {{"a", "QoS 3"}, "\x03"},
                                                             {{"a", "identifier 0"}, "\x01\x0b\x00"s},
                                                             {{"a", "sound"}, "\x01\x0b\x01"}};
  store::Transaction transaction;
  for (const auto& [message, note] : damaged) {
    transaction.appends.push_back(
        {100 + transaction.appends.size(), transaction.records.size(), stored(message).size(), 1});
    transaction.recipients.push_back({sim.state().find_named("peer", false)->queue_id(0), note});
    transaction.records += stored(message);
  }
  ASSERT_TRUE(sim.store().commit(transaction));
  sim.crash();
  peer.connect();
  EXPECT_THAT(peer.take(), ElementsAre("sound"));
  EXPECT_EQ(sim.state().counts.dropped_unreadable, std::size(damaged) - 1);
}

TEST(StoredSession, ThatMakesNoSenseIsRefused) {
  namespace records = broker::records;
  const std::string key = store::ordered_key(1);
  const auto session = [](std::string_view name, Timestamp left) {
    return tagged(name.size(), name) + "\0\0"s + bytes_of(100) + bytes_of(left) + '\0';
  };
  const auto restores = [&](const std::string& space, const std::string& its_key, const std::string& value) {
    FakeDisk disk;
    const auto store = disk.open_store();
    WEIR_CHECK(
        store->commit({.changes = {store::Change::put(records::kMeta, records::kNextSequenceKey, "\x09"),
                                   store::Change::put(records::kSessions, key, session("a", 0)),
                                   store::Change::put(space, its_key, value)}}));
    broker::State state;
    return broker::restore(state, *store).has_value();
  };
  EXPECT_TRUE(restores(records::kSessions, store::ordered_key(2), session("b", 0)));
  EXPECT_FALSE(restores(records::kSessions, store::ordered_key(2), session("a", 0)));
  EXPECT_FALSE(restores(records::kSessions, store::ordered_key(2), session("b", INT64_MIN)));
  EXPECT_FALSE(restores(records::kSessions, store::ordered_key(9), session("b", 0)));
  EXPECT_FALSE(restores(records::kSessions, key + 'x', session("b", 0)));
  EXPECT_FALSE(restores(records::kSessions, "x", session("b", 0)));
  EXPECT_TRUE(restores(records::kSubscriptions, key + 't', "\2\0\0\0\0"s));
  EXPECT_FALSE(restores(records::kSubscriptions, key + 't', "\3\0\0\0\0"s));
  EXPECT_TRUE(restores(records::kProgress, key, "\0\1\0\1\3\0\0\0"s));
  EXPECT_FALSE(restores(records::kProgress, key, "\0\0\0\1\3\0\0\0"s)) << "packet identifier 0";
  EXPECT_FALSE(restores(records::kProgress, key, "\0\1\0\1\4\0\0\0"s)) << "awaits no known packet";
  EXPECT_FALSE(restores(records::kRetained, "a", stored({"a/+", "payload"})));
}

TEST(StoredQueue, PassesOverAReferenceWhoseEndWrapsAround) {
  store::Database database(":memory:", {});
  database.run_script(store::message_log::kSchema);
  std::string entry;
  ByteWriter out(entry);
  for (const std::uint64_t field : {1UL, 1UL, UINT64_MAX, 2UL, 0UL}) out.varint(field);
  database.run("INSERT INTO blocks VALUES(1, 1, ?)", store::with_checksum("records"));
  database.run("INSERT INTO queued VALUES(1, 1, 1, 2, ?)", store::with_checksum(entry));
  EXPECT_EQ(store::message_log::read(database, 1, 0, 1000).unreadable, 1);
}

// Abseil keeps every name that it is asked for, and a message can name a zone.
TEST(Zone, AsksAbseilOnlyForZonesThatExist) {
  static Texts asked;
  auto& factory = absl::time_internal::cctz_extension::zone_info_source_factory;
  const auto usual = std::exchange(factory, [](const std::string& name, const auto& load) {
    asked.push_back(name);
    return load(name);
  });
  for (const char* name : {"Europe/Nowhere", "Europe//Paris", "Europe", "Europe/Paris/"})
    EXPECT_FALSE(Zone::named(name));
  EXPECT_TRUE(Zone::named("Europe/Paris"));
  factory = usual;
  EXPECT_THAT(asked, ElementsAre("Europe/Paris"));
}

// The rows of a query over the given payloads.
Texts answer(std::string_view query, const Texts& payloads) {
  struct Bodies final : dataflow::Discard {
    void on_output(const dataflow::Output& output) override { all.emplace_back(output.body); }
    Texts all;
  } bodies;
  dataflow::Program program(bodies, {});
  const auto script =
      dataflow::Script::parse(fmt::format("CREATE RULE r AS {} INTO topic('out')", query), "rules");
  WEIR_CHECK(program.apply(program.edit_for_files({&script.value(), 1}).value()));
  for (const std::string& payload : payloads) program.engine().ingest({"in", payload, kNow});
  program.engine().finish(kNow);
  return bodies.all;
}

TEST(StoredBirths, AreRefusedIfANameIsNotUtf8) {
  const auto loads = [](std::string_view name) {
    format::sparkplug::Births births, restored;
    births.remember("g/n/", std::vector<format::sparkplug::Metric>{{.name = name}});
    std::string bytes;
    ByteWriter out(bytes);
    births.save(out);
    ByteReader in(bytes);
    restored.load(in);
    return in.ok();
  };
  EXPECT_TRUE(loads("temp"));
  EXPECT_FALSE(loads("\xed"));
}

TEST(Sum, OfDurationsIsNullPastTheLongest) {
  EXPECT_THAT(answer("SELECT sum(INTERVAL 2000000 DAYS) IS NULL AS x FROM topic('in')", {"1", "2"}),
              ElementsAre(R"({"x":false})", R"({"x":true})"));
}

}  // namespace
}  // namespace weir::fuzz
