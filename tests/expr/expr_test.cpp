#include <gmock/gmock.h>

#include <random>

#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "expr/function.h"
#include "support/answer_table.h"
#include "support/letter_scope.h"

namespace weir::expr {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class TestScope : public LetterScope {
 public:
  const sql::Statement* user_function(std::string_view name) const override {
    static const std::vector<sql::Statement> functions = *sql::parse_statements(R"(
        CREATE FUNCTION twice(x) AS x + x;
        CREATE FUNCTION scaled(x, factor) AS twice(x.raw) * factor;
        CREATE FUNCTION leaky(value) AS a;
        CREATE FUNCTION broken(x) AS abs(x, x);
        CREATE FUNCTION ping(x) AS pong(x);
        CREATE FUNCTION pong(x) AS ping(x);)");
    for (const sql::Statement& function : functions)
      if (function.name.text == name) return &function;
    return nullptr;
  }
  std::vector<std::string> other_function_names() const override { return {"median"}; }
};

// Hides each literal in a column, so that nothing is folded or compiled ahead.
class OpaqueScope : public Scope {
 public:
  sql::ExprPtr hide_literals(const sql::Expr& syntax) {
    auto copy = std::make_shared<sql::Expr>(syntax);
    for (sql::ExprPtr& arg : copy->args) arg = hide_literals(*arg);
    if (syntax.kind != sql::Expr::Kind::Literal) return copy;
    copy->kind = sql::Expr::Kind::Column;
    copy->literal = {};
    copy->name.text = std::to_string(values.size());
    values.push_back(syntax.literal.get());
    return copy;
  }
  Result<ExprPtr> resolve(const Path& path, Span) override { return column(std::stoi(path[0].name)); }

  std::vector<Value> values;
};

std::string show(const Expr& expr) {
  return to_sql(expr, [](ColumnId id) { return std::string(1, static_cast<char>('a' + id)); });
}
std::string show(Value value) { return show(*constant(value)); }

struct Table {
  explicit Table(std::vector<std::vector<Value>> all, std::size_t rows) : columns(std::move(all)) {
    for (const std::vector<Value>& each : columns) pointers.push_back(each.data());
    batch = {rows, pointers.data()};
  }
  const Value* evaluate(const Expr& expr) { return expr::evaluate(expr, batch, {arena, unusable}); }
  std::vector<std::uint32_t> select(const Expr& expr) {
    std::vector<std::uint32_t> rows(batch.rows);
    rows.resize(expr::select(expr, batch, {arena, unusable}, rows.data()));
    return rows;
  }

  std::vector<std::vector<Value>> columns;
  std::vector<const Value*> pointers;
  Batch batch;
  Arena arena;
  std::uint64_t unusable = 0;
};

void expect_answer(const Expr& expr, const std::vector<Value>& row, const std::string& answer) {
  constexpr std::size_t kRows = 3;
  std::vector<std::vector<Value>> columns;
  for (const Value value : row) columns.emplace_back(kRows, value);
  Table table(std::move(columns), kRows);
  const Value value = table.evaluate(expr)[kRows - 1], number = parse_number(answer);
  EXPECT_EQ(table.unusable, answer == "unusable" ? kRows : 0);
  if (value.is(Type::Float) && number.is(Type::Float))
    EXPECT_DOUBLE_EQ(value.as_float(), number.as_float());
  else
    EXPECT_EQ(show(value), answer == "unusable" ? "NULL" : answer);
}

void expect_answers(const std::string& file) {
  for (const auto& [question, answer] : read_answers(TABLES "/" + file)) {
    SCOPED_TRACE(question);
    const Result<ExprPtr> folded = TestScope().compile(question);
    EXPECT_TRUE(folded) << folded.error().message;
    if (!folded) continue;
    expect_answer(**folded, {}, answer);

    OpaqueScope scope;
    const sql::ExprPtr syntax = *sql::parse_expression(question);
    const Result<ExprPtr> opaque = bind(*scope.hide_literals(*syntax), scope);
    if (!opaque)
      EXPECT_THAT(opaque.error().message, HasSubstr("must be constant"));
    else if (!question.starts_with("strftime('"))
      expect_answer(**opaque, scope.values, answer);
  }
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += fmt::format(fmt::runtime(text), i);
  return all;
}

std::vector<Value> awkward_values() {
  return {{},
          Value::missing(),
          Value::boolean(true),
          Value::integer(0),
          Value::integer(-1),
          Value::integer(2),
          Value::integer(INT64_MIN),
          Value::integer(INT64_MAX),
          Value::real(2),
          Value::real(-1e300),
          Value::time(0),
          Value::interval(-kDay, 3),
          Value::interval(kMaxDuration),
          Value::text(""),
          Value::text("2"),
          Value::text("é%("),
          Value::text("week"),
          Value::bytes("\xFF\x01"),
          Value::json("[]"),
          Value::json(R"([1,"a",null,[2]])"),
          Value::json(R"({"a":{}})")};
}

TEST(Answers, AgreeWithDuckDb) { expect_answers("duckdb.txt"); }
TEST(Answers, FollowWeirsOwnRules) { expect_answers("weir.txt"); }

TEST(Binder, MistakesAreNamedWhereTheyStand) {
  for (const auto& [question, answer] : read_answers(TABLES "/errors.txt")) {
    const Result<ExprPtr> bound = TestScope().compile(question);
    ASSERT_FALSE(bound) << question;
    const auto& [message, span, hint] = bound.error();
    EXPECT_EQ(
        question.substr(span->offset, span->length) + ": " + message + (hint.empty() ? "" : "; ") + hint,
        answer);
  }
}

TEST(Binder, GivesThePlannerCanonicalForms) {
  const auto canonical = [](std::string_view text) { return show(*TestScope().compile(text).value()); };
  EXPECT_EQ(canonical("1 + 1 < a AND (b BETWEEN c AND c + '1m')"),
            "(a > 2) AND (b >= c) AND (b <= (c + INTERVAL '00:01:00'))");
  EXPECT_EQ(canonical("scaled(a, factor => 3)"), "(a.raw + a.raw) * 3");
  EXPECT_EQ(canonical("NOT a.\"B\"[0] IN (1, 'it''s')"), "NOT (a['B'][0] IN (1, 'it''s'))");
  EXPECT_TRUE(equal(**TestScope().compile("power(a, 2)"), **TestScope().compile("a ** 2")));
  EXPECT_FALSE(equal(**TestScope().compile("a + 2"), **TestScope().compile("a + 2.0")));
}

TEST(Binder, RefusesFunctionsThatDoubleWithoutEnd) {
  const Result<ExprPtr> bound = TestScope().compile(repeated("twice(", 60) + "1" + repeated(")", 60));
  ASSERT_FALSE(bound);
  EXPECT_THAT(bound.error().message, HasSubstr("too large"));
}

TEST(Expr, RewritingFoldsAgain) {
  const ExprPtr sum = *TestScope().compile("c * (a + 1) + c");
  const ExprPtr rewritten = *rewrite(
      sum, [](const Expr& part) { return equal(part, *column(0)) ? constant(Value::integer(4)) : nullptr; });
  EXPECT_EQ(show(*rewritten), "(c * 5) + c");
  std::vector<ColumnId> columns{0};
  collect_columns(*sum, columns);
  EXPECT_THAT(columns, ElementsAre(0, 2));
}

TEST(Expr, LongFlatChainsWork) {
  Table table({{Value::integer(999), Value::integer(9999), Value::integer(10'000)}}, 3);
  EXPECT_THAT(table.select(**TestScope().compile(repeated("a = {} OR ", 1000) + "false")), ElementsAre(0));
  EXPECT_THAT(table.select(**TestScope().compile("a IN (" + repeated("{},", 10'000) + ")")),
              ElementsAre(0, 1));
  EXPECT_EQ(table.evaluate(**TestScope().compile(repeated("a + ", 1000) + "0"))[0].as_int(), 999'000);
}

// Every pair of awkward values is a row. A row alone must give what it gave among the others.
TEST(Expr, ABatchGivesWhatItsRowsGiveAlone) {
  std::vector<Value> a, b;
  for (const Value x : awkward_values()) {
    for (const Value y : awkward_values()) {
      a.push_back(x);
      b.push_back(y);
    }
  }
  Table table({a, b}, a.size());
  for (const char* text :
       {"a < b", "a >= 2", "a = '2' OR b > '1970-01-01' OR a + b > 0", "NOT (a > 0 AND b <> 'week')",
        "(a > 1 OR b > 1) AND (a < 9 OR b IS NULL)", "CASE WHEN a > 0 THEN b + 1 WHEN b THEN a || b END",
        "coalesce(a - b, -b, a)", "a LIKE b", "(a + 1) * (b - 1) - (a + b)"}) {
    const ExprPtr expr = *TestScope().compile(text);
    const Value* together = table.evaluate(*expr);
    std::vector<std::uint32_t> true_rows;
    for (std::uint32_t row = 0; row < a.size(); ++row) {
      ASSERT_EQ(show(*Table({{a[row]}, {b[row]}}, 1).evaluate(*expr)), show(together[row]))
          << text << " at " << row;
      if (to_bool(together[row]) == true) true_rows.push_back(row);
    }
    EXPECT_EQ(table.select(*expr), true_rows) << text;
  }
}

TEST(Expr, InMeansAnOrOfEqualities) {
  const std::vector<Value> values = awkward_values();
  Table table({values}, values.size());
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<ExprPtr> args{column(0)}, equalities;
    for (int i = 0; i < 2 + round % 3; ++i) {
      args.push_back(constant(values[random() % values.size()]));
      equalities.push_back(*call("=", {args[0], args.back()}));
    }
    const ExprPtr in = *call("in", args), any = *call("or", equalities);
    const Value *got = table.evaluate(*in), *wanted = table.evaluate(*any);
    for (std::size_t row = 0; row < values.size(); ++row)
      ASSERT_EQ(show(got[row]), show(wanted[row])) << show(*in) << " for " << show(values[row]);
  }
}

TEST(Library, EveryFunctionGivesAValidValueForAnyArguments) {
  const std::vector<Value> values = awkward_values();
  constexpr std::size_t kRows = 600;
  std::mt19937 random(2);
  std::vector<std::vector<Value>> columns(4);
  for (std::vector<Value>& each : columns)
    while (each.size() < kRows) each.push_back(values[random() % values.size()]);
  for (const std::string& name : Library::standard().names()) {
    for (std::vector<ExprPtr> args; args.size() <= columns.size(); args.push_back(column(args.size()))) {
      const Result<ExprPtr> expr = call(name, args);
      if (!expr) continue;
      Table table(columns, kRows);
      for (const Value value : std::span(table.evaluate(**expr), kRows)) {
        ASSERT_TRUE(!value.is(Type::Text) || is_utf8(value.as_text())) << name;
        ASSERT_TRUE(!value.is(Type::Json) || parse_json(value.as_text(), table.arena)) << name;
      }
    }
  }
}

}  // namespace
}  // namespace weir::expr
