#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <map>
#include <random>
#include <thread>

#include "match/filter_set.h"
#include "support/letter_scope.h"

namespace weir::match {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using Ids = std::vector<EntryId>;

constexpr int kAttributes = 6;

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string condition(int depth) {
    if (depth == 0) return predicate();
    const char* word = below(3) == 0 ? " OR " : " AND ";
    std::string text = condition(static_cast<int>(below(depth)));
    for (std::size_t more = below(below(8) == 0 ? 12 : 4); more > 0; --more)
      text += word + condition(static_cast<int>(below(depth)));
    return (below(12) == 0 ? "NOT (" : "(") + text + ")";
  }

  // Many equalities that are often true together.
  std::string equalities() {
    std::string text = "true";
    for (std::size_t count = 1 + below(10); count > 0; --count)
      text += fmt::format(" AND {} = {}", attribute(), below(2));
    return text;
  }

  std::vector<Value> event() {
    const Value odd[] = {{},
                         Value::missing(),
                         Value::boolean(true),
                         Value::boolean(false),
                         Value::text("1"),
                         Value::text(" 2.0"),
                         Value::text("on"),
                         Value::text("x"),
                         Value::text("1s"),
                         Value::bytes("x"),
                         Value::json("[1]"),
                         Value::real(1),
                         Value::real(-0.0),
                         Value::real(2.5),
                         Value::real(-5e-324),
                         Value::real(1e300),
                         Value::real(0x1p53),
                         Value::integer(9007199254740993),
                         Value::time(kSecond),
                         Value::interval(kSecond),
                         Value::integer(-3),
                         Value::integer(40)};
    std::vector<Value> values;
    while (values.size() < kAttributes)
      values.push_back(below(3) == 0 ? odd[below(std::size(odd))]
                                     : Value::integer(static_cast<std::int64_t>(below(2))));
    return values;
  }

 private:
  std::string attribute() { return {static_cast<char>('a' + below(kAttributes))}; }

  std::string constant() {
    const char* odd[] = {"NULL",
                         "true",
                         "false",
                         "'1'",
                         "'01'",
                         "'2'",
                         "'on'",
                         "'x'",
                         "'1s'",
                         "'[1]'",
                         "1.0",
                         "2.5",
                         "-3",
                         "-5e-324",
                         "9007199254740992",
                         "9007199254740993",
                         "9007199254740991",
                         "1e300",
                         "40",
                         "INTERVAL 1 SECOND"};
    return below(3) == 0 ? odd[below(std::size(odd))] : std::to_string(below(3));
  }

  std::string predicate() {
    const char* comparisons[] = {" = ", " = ", " = ", " = ", " < ", " <= ", " > ", " >= ", " <> "};
    std::string text = attribute();
    switch (below(12)) {
      case 0: text += " IN (" + constant(); return text + ", " + constant() + ")";
      case 1: text += " BETWEEN " + constant(); return text + " AND " + constant();
      case 2: return text + (below(2) == 0 ? " IS NULL" : " + 1 > " + attribute());
      default: text += comparisons[below(std::size(comparisons))]; return text + constant();
    }
  }

  std::mt19937 random_;
};

// Keeps the index and a plain list of the same conditions.
struct Both {
  void add(EntryId id, const std::string& text) {
    conditions[id] = LetterScope().compile(text).value();
    index.add(id, conditions[id]);
  }

  Ids evaluate_each(const std::vector<Value>& event) {
    std::vector<const Value*> columns;
    for (const Value& value : event) columns.push_back(&value);
    Ids ids;
    std::uint32_t row = 0;
    std::uint64_t unusable = 0;
    for (const auto& [id, condition] : conditions)
      if (expr::select(*condition, {1, columns.data()}, {arena, unusable}, &row) == 1) ids.push_back(id);
    return ids;
  }

  Ids match_in_pieces(const std::vector<Value>& event, std::uint64_t budget) {
    Ids ids;
    index.prepare(event, probe);
    for (Task left = probe.whole(); left.cost() > 0;) index.run(probe, left.take(budget), scratch, ids);
    index.finish(ids);
    std::ranges::sort(ids);
    return ids;
  }

  std::map<EntryId, expr::ExprPtr> conditions;
  PredicateIndex index;
  Probe probe;
  Scratch scratch;
  Arena arena;
};

void expect_plain_evaluation(unsigned seed) {
  Generator generator(seed);
  Both both;
  std::size_t matches = 0;
  for (int round = 0; round < 60; ++round) {
    for (int change = 0; change < 50; ++change) {
      const EntryId id = generator.below(1500);
      if (generator.below(60) < static_cast<std::size_t>(round))
        ASSERT_EQ(both.index.remove(id), both.conditions.erase(id) == 1);
      else
        both.add(id, generator.below(3) == 0 ? generator.equalities() : generator.condition(change % 4));
    }
    // A long list pushes the equalities that follow it onto further pages.
    std::string list;
    for (int i = 0; round < 6 && i < 500; ++i) list += fmt::format("{},", 1000 * (round + 1) + i);
    if (!list.empty()) both.add(2000 + round, "a IN (" + list + ")");
    for (int i = 0; i < 10; ++i) {
      const std::vector<Value> event = generator.event();
      const Ids wanted = both.evaluate_each(event);
      ASSERT_EQ(both.match_in_pieces(event, i % 2 == 0 ? UINT64_MAX : 1 + generator.below(3000)), wanted)
          << "round " << round;
      matches += wanted.size();
    }
  }
  EXPECT_GT(matches, 10'000);
}

TEST(PredicateIndex, MatchesWhatPlainEvaluationSelectsOnEveryInstructionSet) {
  unsigned seed = 0;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    expect_plain_evaluation(++seed);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(PredicateIndex, ChecksEqualitiesFromEveryPartOfEveryPage) {
  Generator generator(1);
  Both both;
  const auto value = [](EntryId id, int attribute) {
    return static_cast<std::int64_t>(id * (attribute + 1) % 1201);
  };
  for (EntryId id = 0; id < 2400; ++id)
    both.add(id, fmt::format("a = {} AND b = {} AND c = {} AND d = {}", value(id, 0) % 8, value(id, 1),
                             value(id, 2), value(id, 3)));
  for (EntryId id = 0; id < 2400; id += 7) {
    std::vector<Value> event{Value::integer(value(id, 0) % 8)};
    for (int attribute = 1; attribute < 4; ++attribute) event.push_back(Value::integer(value(id, attribute)));
    ASSERT_THAT(both.match_in_pieces(event, UINT64_MAX), ::testing::Contains(id));
    event[generator.below(4)] = Value::integer(1);
    ASSERT_EQ(both.match_in_pieces(event, UINT64_MAX), both.evaluate_each(event));
  }
}

TEST(PredicateIndex, AnEventCostsAboutWhatItsMatchesCost) {
  for (const char* shape : {"a = {0} AND b LIKE 'x%'", "a IN ({0}, -1)", "a BETWEEN {0} AND {0}.5", "a > {0}",
                            "b = 'k{0}' OR a < -{0}"}) {
    Both both;
    for (int id = 0; id < 2000; ++id) both.add(id, fmt::format(fmt::runtime(shape), id));
    EXPECT_THAT(both.match_in_pieces({Value::integer(7), Value::text("x")}, UINT64_MAX).size(),
                ::testing::Le(7));
    EXPECT_LT(both.probe.whole().cost(), 2000) << shape;
  }
}

TEST(PredicateIndex, ThreadsShareOneEventsTasks) {
  Generator generator(5);
  Both both;
  for (EntryId id = 0; id < 1000; ++id) both.add(id, generator.condition(2));
  const std::vector<Value> event = generator.event();
  both.index.prepare(event, both.probe);
  Task rest = both.probe.whole();
  const Task half = rest.take(rest.cost() / 2);
  Ids ours, theirs;
  std::thread other(
      [&, scratch = Scratch()]() mutable { both.index.run(both.probe, half, scratch, theirs); });
  both.index.run(both.probe, rest, both.scratch, ours);
  other.join();
  ours.insert(ours.end(), theirs.begin(), theirs.end());
  both.index.finish(ours);
  EXPECT_THAT(ours, ::testing::UnorderedElementsAreArray(both.evaluate_each(event)));
  both.index.remove(0);
  EXPECT_FALSE(both.index.is_current(both.probe));
}

struct Filters {
  Filters(std::initializer_list<const char*> texts) {
    for (const char* text : texts) EXPECT_TRUE(set.add(set.size(), ContentFilter::compile(text).value()));
  }
  Ids operator()(std::string_view payload, std::string_view topic = "plant/1") {
    Ids ids;
    set.match({topic, payload}, decoded, scratch, ids);
    return ids;
  }

  FilterSet set;
  DecodedMessage decoded;
  Scratch scratch;
};

TEST(FilterSet, ReadsFieldsAndTheTopic) {
  Filters filters{"temp > 30 AND state = 'on'", "pos[1] < 0 OR Deep.x", "topic LIKE '%/2'",
                  "payload.topic = 'own'", "NOT temp > 30"};
  EXPECT_THAT(filters(R"({"temp":"31","state":"on","pos":[1,-2]})"), UnorderedElementsAre(0, 1));
  EXPECT_THAT(filters(R"({"deep":{"x":true},"topic":"own"})", "plant/2"), UnorderedElementsAre(1, 2, 3));
  EXPECT_THAT(filters(R"({"temp":null})"), IsEmpty());
}

TEST(FilterSet, OtherPayloadsAreOnlyAValue) {
  Filters filters{"value > 50", "value = 'ON'", "temp > 0", "value LIKE '{%'", "value[0] = 1"};
  EXPECT_THAT(filters("54.3"), UnorderedElementsAre(0));
  EXPECT_THAT(filters("ON"), UnorderedElementsAre(1));
  EXPECT_THAT(filters(R"({"temp":5,)"), UnorderedElementsAre(3));
  EXPECT_THAT(filters("[1,2]"), UnorderedElementsAre(4));
  EXPECT_THAT(filters("\xFF\x01"), IsEmpty());
  EXPECT_THAT(filters(""), IsEmpty());
}

TEST(FilterSet, FollowsFiltersThatComeAndGo) {
  Filters filters{"a = 1", "b = 2"};
  const std::string_view payload = R"({"a":1,"b":2,"c":3})";
  EXPECT_THAT(filters(payload), UnorderedElementsAre(0, 1));
  EXPECT_TRUE(filters.set.remove(0));
  ASSERT_TRUE(filters.set.add(7, *ContentFilter::compile("c = 3")));
  ASSERT_TRUE(filters.set.add(1, *ContentFilter::compile("b = 9")));
  EXPECT_THAT(filters(payload), UnorderedElementsAre(7));
}

TEST(FilterSet, RefusesOneFieldTooManyAndCarriesOn) {
  Filters filters{};
  for (EntryId id = 0; id <= kMaxFieldsInSet; ++id)
    ASSERT_EQ(filters.set.add(id, *ContentFilter::compile(fmt::format("f{} = 1", id))).has_value(),
              id < kMaxFieldsInSet);
  EXPECT_THAT(filters(R"({"f7":1,"f4096":1})"), UnorderedElementsAre(7));
}

TEST(FilterSet, ASmallMessageCannotBeBlownUp) {
  Filters filters{"length(repeat(value, 100)) > 0", "length(repeat(value, 10000)) > 0"};
  EXPECT_THAT(filters("ON"), UnorderedElementsAre(0));
}

TEST(ContentFilter, GivesAReasonForEachRefusal) {
  const auto reason = [](const std::string& text) {
    const Result<ContentFilter> filter = ContentFilter::compile(text);
    return filter ? "accepted" : filter.error().message;
  };
  const auto chain = [](const char* term, int count) {
    std::string text = "false";
    while (count-- > 0) text += " OR " + fmt::format(fmt::runtime(term), count);
    return text;
  };
  EXPECT_THAT(reason("temp >"), HasSubstr("expected an expression"));
  EXPECT_THAT(reason("avg(temp) > 1"), HasSubstr("cannot use avg()"));
  EXPECT_THAT(reason("ts > now()"), HasSubstr("no clock"));
  EXPECT_THAT(reason("regexp_matches(a, b)"), HasSubstr("the limit is 1000"));
  EXPECT_THAT(reason("regexp_matches(a, '.{900}')"), HasSubstr("the limit is 1000"));
  EXPECT_THAT(reason("len(regexp_extract_all(a, 'a*b|a')) > 0"), HasSubstr("the limit is 1000"));
  EXPECT_THAT(reason("a = levenshtein(repeat('a', 4000), repeat('b', 4000))"),
              HasSubstr("the limit is 1000"));
  EXPECT_THAT(reason("regexp_matches(repeat('a', 4000), '(a|b)*.{900}c')"), HasSubstr("the limit is 1000"));
  EXPECT_EQ(reason("a = levenshtein('kitten', 'sitting')"), "accepted");
  EXPECT_THAT(reason(chain("a LIKE '{}%'", 17)), HasSubstr("at most 16 patterns"));
  EXPECT_THAT(reason(chain("f{}", 65)), HasSubstr("at most 64 fields"));
  EXPECT_THAT(reason(chain("a = {}", 2000)), HasSubstr("bytes long"));
  EXPECT_EQ(reason(chain("a = {}", 500)), "accepted");
}

}  // namespace
}  // namespace weir::match
