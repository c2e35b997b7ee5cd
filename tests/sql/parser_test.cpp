#include "sql/parser.h"

#include <gmock/gmock.h>

#include <random>

#include "data/convert.h"
#include "support/answer_table.h"

namespace weir::sql {
namespace {

using ::testing::HasSubstr;

std::string show(const ExprPtr& expr);

std::string show(const std::vector<ExprPtr>& all) {
  std::string out;
  for (const ExprPtr& each : all) out += (&each == all.data() ? "" : ", ") + show(each);
  return out;
}

std::string show(const ExprPtr& expr) {
  std::string out = expr->name.quoted ? '"' + expr->name.text + '"' : expr->name.text;
  append_text(out, expr->literal.get());
  if (expr->kind == Expr::Kind::Member) return show(expr->args[0]) + "." + out;
  if (expr->kind == Expr::Kind::Subscript) return show(expr->args[0]) + "[" + show(expr->args[1]) + "]";
  if (expr->kind != Expr::Kind::Call) return out;
  out += (expr->distinct ? "(distinct " : "(") + show(expr->args);
  for (const NamedArg& arg : expr->named_args) out += ", " + arg.name.text + " => " + show(arg.value);
  out += expr->filter ? ") filter " + show(expr->filter) : ")";
  if (!expr->over) return out;
  out += " over(" + show(expr->over->partition_by) + (expr->over->range ? ") range" : ") rows");
  return expr->over->preceding ? out + " " + show(expr->over->preceding) : out;
}

std::string show(const Pattern& pattern) {
  if (pattern.kind == Pattern::Kind::Variable) return pattern.variable.text;
  if (pattern.kind == Pattern::Kind::Repeat)
    return fmt::format("{}<{},{}>{}", show(pattern.parts[0]), pattern.min,
                       pattern.max ? std::to_string(*pattern.max) : "", pattern.reluctant ? "?" : "");
  std::string out;
  for (const Pattern& part : pattern.parts)
    out += (out.empty() ? "(" : pattern.kind == Pattern::Kind::Sequence ? " " : "|") + show(part);
  return out + ")";
}

Statement parse_one(std::string_view text) {
  const auto statements = parse_statements(text);
  EXPECT_TRUE(statements) << describe_error(statements.error(), text, "");
  return statements.value().at(0);
}

std::string repeated(std::string_view text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

constexpr std::string_view kRule = R"(CREATE OR REPLACE RULE hot AS
  WITH r AS (SELECT *, FROM 'a.csv') SELECT r.* EXCLUDE (x), alarm, temp key, FROM r WHERE ok
  ALARM BY device, line WHEN temp > 90 FOR '60s' CLEAR WHEN temp < 85 FOR INTERVAL 5 SECOND
  INTO topic('a/{device}', qos => 1), file('b') WITH (latency => '20ms'))";
constexpr std::string_view kMatch = R"(SELECT * FROM t MATCH_RECOGNIZE (
  PARTITION BY k ORDER BY event_time MEASURES FINAL last(A.x) AS x, count(A.*) n ALL ROWS PER MATCH
  AFTER MATCH SKIP TO FIRST B PATTERN (((A | B) C){2,} D*? PERMUTE(E, F) G{,3}) WITHIN '30s' DEFINE A AS x > 1) m)";

TEST(Parser, BuildsExpressionTrees) {
  for (const auto& [question, answer] : read_answers(TABLES "/expressions.txt")) {
    const Result<ExprPtr> expr = parse_expression(question);
    EXPECT_EQ(expr ? show(*expr) : expr.error().message, answer);
  }
}

TEST(Parser, NamesEachMistakeWhereItStands) {
  for (const auto& [question, answer] : read_answers(TABLES "/errors.txt")) {
    const auto parsed = parse_statements(question);
    ASSERT_FALSE(parsed) << question;
    const auto& [message, span, hint] = parsed.error();
    EXPECT_EQ(
        question.substr(span->offset, span->length) + ": " + message + (hint.empty() ? "" : "; ") + hint,
        answer);
  }
}

TEST(Parser, ReadsARuleWithAnAlarm) {
  const Statement rule = parse_one(kRule);
  EXPECT_TRUE(rule.or_replace);
  EXPECT_EQ(rule.span.length, kRule.size());
  EXPECT_EQ(show(rule.sinks), "topic(a/{device}, qos => 1), file(b)");
  EXPECT_EQ(rule.options.at(0).name.text, "latency");
  EXPECT_EQ(show(rule.query->with.at(0).query->branches[0].from->call), "file(a.csv)");
  const Select& select = rule.query->branches.at(0);
  EXPECT_EQ(select.items.at(0).star_of.text + select.items[0].exclude.at(0).text, "rx");
  EXPECT_EQ(select.items.at(2).alias.text, "key");
  const Alarm& alarm = select.alarm.value();
  EXPECT_EQ(show(alarm.by), "device, line");
  EXPECT_EQ(show({alarm.when, alarm.hold, alarm.clear_when, alarm.clear_hold}),
            ">(temp, 90), 60s, <(temp, 85), 00:00:05");
  EXPECT_EQ(parse_one("FROM t ALARM WHEN SILENT FOR '5m' EXPECT fleet").query->branches[0].alarm->expect.text,
            "fleet");
}

TEST(Parser, ReadsPatterns) {
  const FromPtr from = parse_one(kMatch).query->branches[0].from;
  const MatchRecognize& match = *from->match;
  EXPECT_EQ(from->alias.text + from->left->name.text, "mt");
  EXPECT_EQ(show(match.pattern), "(((A|B) C)<2,> D<0,>? ((E F)|(F E)) G<0,3>)");
  EXPECT_EQ(show({match.measures.at(0).expr, match.measures.at(1).expr, match.within}),
            "final(last(A.x)), count(A.event_time), 30s");
  EXPECT_TRUE(match.all_rows && match.skip == MatchRecognize::Skip::ToFirst);
}

TEST(Parser, ReadsJoinsFromLeftToRight) {
  const FromPtr from =
      parse_one("SELECT * FROM a, unnest(x) AS u ASOF LEFT JOIN b ON p JOIN (VALUES (1), (2)) v(k) USING (k)")
          .query->branches[0]
          .from;
  EXPECT_EQ(from->using_columns.at(0).text, "k");
  EXPECT_EQ(from->right->query->branches.at(1).items.at(0).alias.text, "k");
  EXPECT_TRUE(from->left->asof && from->left->outer);
  EXPECT_EQ(from->left->left->right->alias.text, "u");
}

TEST(Parser, ReadsTheClausesOfAQuery) {
  const QueryPtr query =
      parse_one(
          "((SELECT 1 LIMIT 1) UNION ALL SELECT DISTINCT sum(a) OVER (w ROWS 2 PRECEDING) FROM t "
          "GROUP BY ALL, tumble('1m') WINDOW w AS (PARTITION BY k) ORDER BY a DESC NULLS FIRST, LIMIT 5 "
          "OFFSET 2)")
          .query;
  EXPECT_EQ(query->branches.at(0).from->query->limit, 1);
  const Select& select = query->branches.at(1);
  EXPECT_EQ(show(select.items[0].expr), "sum(a) over(k) rows 2");
  EXPECT_TRUE(select.distinct && select.group_by_all && select.group_by.size() == 1);
  EXPECT_TRUE(query->order_by.at(0).descending && query->order_by[0].nulls_first);
  EXPECT_EQ(std::pair(query->limit.value(), query->offset), std::pair(5UL, 2UL));
}

TEST(Parser, ReadsTheOtherStatements) {
  EXPECT_EQ(parse_one("CREATE TABLE t AS SELECT * FROM file('r') KEY a, key").key.at(1).text, "key");
  EXPECT_EQ(show(parse_one("create function f(a, b) as a * b").body), "*(a, b)");
  EXPECT_TRUE(parse_one("DROP STREAM IF EXISTS s").if_exists);
  EXPECT_EQ(parse_one("RESUME RULE r").kind, Statement::Kind::Resume);
  EXPECT_EQ(parse_one(";; SHOW TABLES;").object, ObjectKind::Table);
  EXPECT_EQ(parse_one("EXPLAIN RULE \"my rule\"").name.text, "my rule");
}

TEST(Parser, PutsTheCaretUnderTheMistake) {
  const std::string text = "\xEF\xBB\xBF-- é\r\nSELECT 'é',\tb FORM t\r\n";
  EXPECT_EQ(describe_error(parse_statements(text).error(), text, "q.sql"),
            "q.sql, line 2, column 15: unexpected 'FORM'\n"
            "  SELECT 'é', b FORM t\n"
            "                ^^^^\n"
            "  hint: did you mean FROM?");
}

TEST(Parser, TakesLongFlatInput) {
  EXPECT_EQ(parse_expression(repeated("a = 1 OR ", 10'000) + "b").value()->args.size(), 10'001);
  EXPECT_EQ(parse_statements(repeated("SELECT a FROM t;", 10'000)).value().size(), 10'000);
}

TEST(Parser, RefusesDeepNesting) {
  for (const auto& [start, step] : {std::pair{"SELECT ", "("},
                                    {"SELECT ", "NOT "},
                                    {"SELECT ", "- "},
                                    {"SELECT ", "f("},
                                    {"SELECT ", "["},
                                    {"SELECT 1", " + 1"},
                                    {"SELECT a", ".b"},
                                    {"SELECT a", "::int"},
                                    {"SELECT ", "INTERVAL ("},
                                    {"", "("},
                                    {"", "SELECT * FROM ("},
                                    {"SELECT * FROM t", ", t"},
                                    {"FROM t MATCH_RECOGNIZE (PATTERN ", "("}}) {
    const auto parsed = parse_statements(start + repeated(step, 20'000));
    ASSERT_FALSE(parsed) << step;
    EXPECT_THAT(parsed.error().message, HasSubstr("deep")) << step;
  }
}

TEST(Parser, PlacesEveryErrorInDamagedText) {
  std::mt19937 random(3);
  for (int round = 0; round < 4000; ++round) {
    std::string text(round % 2 == 0 ? kRule : kMatch);
    const std::string piece = text.substr(random() % text.size(), random() % 12);
    text.replace(random() % text.size(), random() % 12, piece);
    const auto parsed = parse_statements(text);
    if (parsed) continue;
    ASSERT_LE(parsed.error().span.value().offset + parsed.error().span->length, text.size()) << text;
  }
}

}  // namespace
}  // namespace weir::sql
