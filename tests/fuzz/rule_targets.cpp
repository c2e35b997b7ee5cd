// SQL, the stored state of rules, and the objects that a cluster's nodes exchange. Rules run on messages in
// memory alone: a plan that reads a file is refused, and nothing here delivers to a sink or starts a program.
#include "base/text.h"
#include "cluster/memory_network.h"
#include "cluster/object_text.h"
#include "cluster/task.h"
#include "dataflow/checkpoint.h"
#include "dataflow/raised_alarms.h"
#include "fuzz/fuzz.h"
#include "mesh/exchange/parcel.h"
#include "mesh/interest.h"
#include "mqtt/topic.h"
#include "sql/parser.h"
#include "support/staying_advisor.h"

namespace weir::fuzz {
namespace {

// Between them they hold every operator and aggregate that has state.
constexpr const char* kQueries[] = {
    "SELECT k, count(*), sum(v), max(s), first(xs), stddev(v), arg_max(n, v) FROM a GROUP BY k, "
    "tumble('10s')",
    "SELECT k, window_end, avg(v), min(v), regr_slope(v, n), bool_or(v > 5) FROM a GROUP BY k, hop('12s', "
    "every => '4s')",
    "SELECT median(v), sum(DISTINCT v), array_agg(event_time), time_weighted_avg(v), mode(s), string_agg(s, "
    "',') "
    "FROM a GROUP BY hop('20s', every => '10s')",
    "SELECT k, window_start, count(*), sum(arrival_time - event_time) FROM a GROUP BY k, session('9s')",
    "SELECT k, sum(v) FROM a GROUP BY k, hop(rows => 3, every => 2)",
    "SELECT k, count(*), upper(max(s)) FROM topic('a/{k}') GROUP BY k",
    "SELECT DISTINCT k, xs[0] FROM topic('a/{k}')",
    "SELECT lag(xs, 2) OVER w, latest(v) OVER w, changed(s) OVER w, row_number() OVER w, counter_delta(v) "
    "OVER w, "
    "deadband(v, 2, heartbeat => '9s') OVER w, sum(v) OVER w, max(v) OVER (PARTITION BY k ROWS 2 PRECEDING), "
    "median(v) OVER (PARTITION BY k RANGE '9s' PRECEDING) FROM a WINDOW w AS (PARTITION BY k)",
    "SELECT k, alarm, event_time, xs[1] FROM a ALARM BY k WHEN v > 1 FOR '3s' CLEAR WHEN v < 1 FOR '2s'",
    "SELECT k, alarm, event_time FROM b ALARM BY k WHEN SILENT FOR '5s' EXPECT settings",
    "SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k MEASURES sum(U.v) AS total, match_number() AS number "
    "PATTERN (S U+) DEFINE U AS v > PREV(v))",
    "SELECT n, part FROM a MATCH_RECOGNIZE (MEASURES classifier() AS part ALL ROWS PER MATCH AFTER MATCH "
    "SKIP TO "
    "NEXT ROW PATTERN (L X* H) WITHIN '15s' DEFINE L AS v < 3, H AS v > L.v + 3)",
    "SELECT n, most FROM topic('a/{k}') LEFT JOIN settings USING (k)",
    "SELECT a.n, b.n, event_time FROM a LEFT JOIN b "
    "ON a.k = b.k AND b.event_time BETWEEN a.event_time - '2s' AND a.event_time + '6s'",
    "SELECT a.n, b.s FROM a ASOF JOIN b ON a.k = b.k AND a.event_time >= b.event_time",
    "SELECT n, lag(n) OVER (PARTITION BY k) FROM (SELECT * FROM a UNION ALL SELECT * FROM b)",
};

std::string rule_script(std::size_t choice) {
  const std::string_view query = kQueries[choice % std::size(kQueries)];
  std::string text = "CREATE STREAM a AS SELECT * FROM topic('a/{k}', time => t, lateness => '4s');\n";
  if (query.find(" b ") != query.npos || query.ends_with(" b)"))
    text += "CREATE STREAM b AS SELECT * FROM topic('b/{k}', time => t, lateness => '2s');\n";
  if (query.find("settings") != query.npos)
    text += "CREATE TABLE settings AS SELECT k, v AS most FROM topic('set/{k}') KEY k;\n";
  return fmt::format("{}CREATE RULE r AS {} INTO topic('out')", text, query);
}

constexpr std::size_t kMessages = 24, kHalf = kMessages / 2;
constexpr Timestamp kEnd = 1100 * kSecond;

// Their topics and fields are those of kQueries and of tests/queries/cases.
const std::vector<dataflow::Input>& usual_messages() {
  constexpr const char* kTopics[] = {"set/0", "a/0", "a/1", "b/0", "a/0", "t",
                                     "a/0",   "b/1", "a/1", "t",   "a/0", "in"};
  static std::list<std::string> payloads;
  static std::vector<dataflow::Input> messages;
  for (std::size_t n = messages.size(); n < kMessages; ++n) {
    const std::size_t second = 1000 + n;
    payloads.push_back(fmt::format(
        R"({{"t":{},"n":{},"v":{},"x":{}.5,"y":{},"value":{},"id":1,"k":"{}","dev":"d","s":"{}","xs":[{},{{"name":"p"}}]}})",
        second - n % 3, n, n * 5 % 9, n % 4, n % 5 == 0 ? "null" : "-2", n * 7 % 11, n % 2,
        std::string(n % 3 * 9, 'x'), n % 3));
    messages.push_back(
        {kTopics[n % std::size(kTopics)], payloads.back(), static_cast<Timestamp>(second) * kSecond});
  }
  return messages;
}

// iconv opens files of its own to look an encoding up.
bool names_an_encoding(std::string_view sql) { return to_lower(sql).find("encoding") != std::string::npos; }

// A query may well ask for billions of rows.
struct TooMuchOutput {};

class Runner final : public dataflow::Outputs {
 public:
  explicit Runner(bool input_ends = false)
      : program(*this, {.planning = {.input_ends = input_ends, .limits = {.partial_matches = 100}},
                        .check_plan = check_plan}) {}

  Result<> create(const dataflow::Script& script) {
    for (const sql::Statement& statement : script.statements) {
      using Kind = sql::Statement::Kind;
      if (statement.kind == Kind::Create || statement.kind == Kind::Drop)
        WEIR_TRY(program.apply(WEIR_TRY(program.edit_for(script, statement, ""))));
      if (statement.kind != Kind::Select) continue;
      dataflow::Flow& query = *queries_.emplace_back(
          WEIR_TRY(program.make_query(script, statement, std::to_string(queries_.size()), *this, false)));
      WEIR_TRY(dataflow::read_finite_sources(query, {}, program.engine().turn()));
      program.engine().add(query);
      program.engine().start(query);
    }
    return {};
  }

  void feed(std::span<const dataflow::Input> batch) {
    for (const dataflow::Input& message : batch) program.engine().ingest(message);
    program.engine().advance(batch.back().arrival);
  }

  std::vector<std::string> checkpoint() {
    std::vector<std::string> parts;
    for (dataflow::Checkpoint checkpoint(program); !checkpoint.step(100, parts);) {
    }
    return parts;
  }

  void on_rows(const dataflow::Flow& flow, std::span<const Value* const> columns, std::size_t count,
               Arena&) override {
    for (std::size_t row = 0; row < count; ++row) {
      for (const Value* column : columns) add(flow, checked_text(column[row]));
    }
  }
  void on_output(const dataflow::Output& output) override {
    const plan::Sink& sink = output.flow.plan().sinks[output.sink];
    if (sink.kind == plan::Sink::Kind::Topic) WEIR_CHECK(mqtt::is_valid_topic(output.target));
    if (sink.encoding == plan::Sink::Encoding::Json) check_json(output.body);
    add(output.flow, fmt::format("{} {}", output.target, output.body), output.sink);
  }
  void on_rejected(const dataflow::Flow&, const dataflow::Rejection& rejection) override {
    check_json(rejection.to_json());
  }

  std::map<std::string, Texts> rows;

 private:
  static Result<> check_plan(const plan::Plan& plan, dataflow::Flow::Kind, bool) {
    WEIR_CHECK(!plan.explain().empty());
    if (std::ranges::count(plan.sources, plan::Source::Kind::File, &plan::Source::kind) > 0)
      return fail("no file may be read here");
    return {};
  }

  void add(const dataflow::Flow& flow, const std::string& text, std::size_t sink = 0) {
    if ((output_bytes_ += 50 + text.size()) > 200'000) throw TooMuchOutput();
    // The branches of a UNION ALL have no order between them, unless a later step needs one.
    const bool ordered = flow.readers().size() == 1;
    if (!ordered && flow.plan().limit != nullptr) return;
    Texts& own = rows[fmt::format("{} {}", flow.name(), sink)];
    own.insert(ordered ? own.end() : std::ranges::upper_bound(own, text), text);
  }

  std::size_t output_bytes_ = 0;
  std::vector<std::unique_ptr<dataflow::Flow>> queries_;

 public:
  dataflow::Program program;  // Last, since its engine points to the queries.
};

// The rows must be the same one message at a time, in two batches, and with a restore between those.
bool compare_runs(const dataflow::Script& script, std::span<const dataflow::Input> messages) {
  const bool queries =
      std::ranges::count(script.statements, sql::Statement::Kind::Select, &sql::Statement::kind) > 0;
  Runner single(queries), batched(queries), restored;
  if (const Result<> created = single.create(script); !created) {
    WEIR_CHECK(!created.error().message.empty());
    return false;
  }
  for (const dataflow::Input& message : messages) single.feed({&message, 1});
  single.program.engine().finish(kEnd);

  WEIR_CHECK(batched.create(script));
  batched.feed(messages.first(kHalf));
  if (!queries) {
    WEIR_CHECK(dataflow::restore(restored.program, batched.checkpoint()));
    restored.rows = batched.rows;
  }
  Runner& second = queries ? batched : restored;
  second.feed(messages.subspan(kHalf));
  second.program.engine().finish(kEnd);
  check_same("rows", second.rows, single.rows);
  return true;
}

// A script, then payloads that take the place of some usual ones.
bool run_sql(std::string_view input) {
  Parts parts(input, kHalf);
  const std::string_view text = parts.take();
  if (const auto parsed = sql::parse_statements(text); !parsed) {
    const Span span = parsed.error().span.value_or(Span{});
    WEIR_CHECK(span.offset + span.length <= text.size() &&
               !sql::describe_error(parsed.error(), text, "").empty());
    return false;
  }
  if (names_an_encoding(text)) return false;
  std::vector<dataflow::Input> messages = usual_messages();
  for (std::size_t at = 4; !parts.empty(); at += 5) messages[at % kMessages].payload = parts.take();
  try {
    return compare_runs(dataflow::Script::parse(std::string(text), "input").value(), messages);
  } catch (const TooMuchOutput&) {
    return true;
  }
}

// Makes a case that reads files read a topic.
std::string from_a_topic(std::string sql) {
  for (std::size_t end = 0; (end = std::min(sql.find(".csv'"), sql.find(".jsonl'"))) != std::string::npos;) {
    const std::size_t start = sql.rfind('\'', end), length = sql.find('\'', end) + 1 - start;
    const bool is_call = std::string_view(sql).substr(0, start).ends_with("file(");
    is_call ? sql.replace(start - 5, length + 5, "topic('a/+'") : sql.replace(start, length, "topic('a/+')");
  }
  return sql;
}

Texts sql_corpus() {
  Texts corpus = project_files("examples", ".sql");
  for (std::size_t i = 0; i < std::size(kQueries); ++i)
    corpus.push_back(join({rule_script(i), R"({"t":"1970-01-01T00:16:44Z","v":1e300,"s":"\u00e9"})", "7"}));
  for (const std::string& cases : project_files("tests/queries/cases", ".txt")) {
    for (std::size_t at = 0; (at = cases.find("\n== ", at)) != std::string::npos;) {
      at = cases.find('\n', at + 1);
      corpus.push_back(from_a_topic(cases.substr(at, cases.find("\n>", at) - at)));
    }
  }
  return corpus;
}

const dataflow::Script& parsed_rule(std::size_t choice) {
  static std::map<std::size_t, dataflow::Script> scripts;
  const auto [script, is_new] = scripts.try_emplace(choice % std::size(kQueries));
  if (is_new) script->second = dataflow::Script::parse(rule_script(choice), "rule").value();
  return script->second;
}

// The clocks; then for each flow its watermarks, and each operator's shared and keyed state.
Texts state_parts(dataflow::Program& program) {
  Texts parts(1);
  ByteWriter clocks(parts[0]);
  program.engine().save(clocks);
  for (const auto& [key, object] : program.objects()) {
    if (!object.flow) continue;
    const dataflow::Flow::State state = object.flow->save();
    ByteWriter watermarks(parts.emplace_back());
    for (const Timestamp watermark : state.watermarks) watermarks.fixed(watermark);
    for (const operators::Snapshot& snapshot : state.operators) {
      parts.insert(parts.end(), {snapshot.shared, ""});
      for (const auto& [group, bytes] : snapshot.groups) parts.back() += bytes;
    }
  }
  return parts;
}

bool load_state_parts(dataflow::Program& program, Parts& parts) {
  ByteReader clocks(parts.take());
  for (const auto& [key, object] : program.objects()) {
    if (!object.flow) continue;
    dataflow::Flow::State state = object.flow->save();
    ByteReader watermarks(parts.take());
    for (Timestamp& watermark : state.watermarks) watermark = watermarks.fixed<Timestamp>();
    for (operators::Snapshot& snapshot : state.operators)
      snapshot = {std::string(parts.take()), {{0, std::string(parts.take())}}};
    if (!object.flow->load(state)) return false;
  }
  program.engine().load(clocks);
  return clocks.ok();
}

// One of kQueries and its state in parts; or after kWholeCheckpoint, a checkpoint with its SQL.
constexpr unsigned kWholeCheckpoint = 255;

// What is accepted must run on, and be saved in a form that is accepted again.
bool run_rule_state(std::string_view input) try {
  const unsigned choice = take_byte(input);
  Runner runner, successor;
  if (choice == kWholeCheckpoint) {
    if (names_an_encoding(input) || !dataflow::restore(runner.program, Texts{std::string(input)}))
      return false;
  } else {
    WEIR_CHECK(runner.create(parsed_rule(choice)));
    if (Parts parts(input); !load_state_parts(runner.program, parts)) return false;
  }
  WEIR_CHECK(dataflow::restore(successor.program, runner.checkpoint()));
  for (const auto& [key, object] : runner.program.objects()) {
    if (object.flow) std::ranges::for_each(dataflow::raised_alarms(*object.flow).listed, check_json);
  }
  runner.program.engine().resume(usual_messages()[kHalf].arrival);
  runner.feed(std::span(usual_messages()).subspan(kHalf));
  runner.program.engine().finish(kEnd);
  return true;
} catch (const TooMuchOutput&) {
  return true;
}

Texts rule_state_corpus() {
  Texts corpus;
  for (unsigned choice = 0; choice < std::size(kQueries); ++choice) {
    Runner runner;
    WEIR_CHECK(runner.create(parsed_rule(choice)));
    for (const std::size_t first : {0, 9}) {
      runner.feed(std::span(usual_messages()).subspan(first, first == 0 ? 9 : kHalf - first));
      corpus.push_back(tagged(choice, join(state_parts(runner.program))));
    }
    if (choice % 4 == 0) corpus.push_back(tagged(kWholeCheckpoint, runner.checkpoint().at(0)));
  }
  return corpus;
}

// A node that can run any stage of kQueries.
struct ClusterNode {
  ClusterNode() {
    context.hosting = [](const std::atomic<bool>&) { return cluster::Hosting{}; };
    context.retained = [](const std::string&, const auto&) {};
    context.publish_rejection = [](const std::string&, const std::string&) {};
  }

  std::shared_ptr<const cluster::Deployment> deployment(std::size_t choice) {
    static std::map<std::size_t, std::shared_ptr<const cluster::Deployment>> known;
    auto& deployed = known[choice % std::size(kQueries)];
    if (deployed) return deployed;
    Runner runner;
    WEIR_CHECK(runner.create(parsed_rule(choice)));
    const dataflow::Object& rule = runner.program.objects().at("rule r");
    return deployed = std::make_shared<cluster::Deployment>(
               cluster::deploy(runner.program, rule, {{}, memory.members, "n", advisor}).value());
  }

  std::unique_ptr<cluster::Task> task(std::size_t choice, std::size_t stage) {
    cluster::InstanceSpec spec{.deployment = deployment(choice)};
    spec.stage_index = stage % spec.deployment->stages.size();
    spec.kind = spec.deployment->stages[spec.stage_index].kind;
    return cluster::make_task(context, spec, stopping).value();
  }

  cluster::Memory memory;
  cluster::MemoryNetwork network{memory, "n"};
  cluster::StayingAdvisor advisor;
  cluster::Context context{network, advisor};
  std::atomic<bool> stopping = false;
};

enum ClusterInput : unsigned { kStage, kObject, kDefinition, kParcel, kClusterInputs };

// A stage takes over from a stored state, and is given chunks: each its fields, and then its bytes.
bool run_stage(std::string_view input) {
  const unsigned choice = take_byte(input), stage = take_byte(input);
  Parts parts(input, 8);
  ClusterNode node;
  const std::unique_ptr<cluster::Task> task = node.task(choice, stage);
  if (!task->load(Texts{std::string(parts.take())}, {})) return false;
  while (!parts.empty()) {
    Result<cluster::Chunk> chunk = cluster::decode<cluster::Chunk>(parts.take());
    if (!chunk) return false;
    chunk->bytes = parts.take();
    if (!task->take(*chunk, "n", nullptr)) return false;
  }
  task->advance({kEnd, kEnd}, false);
  task->take_output();
  task->save();
  return true;
}

// It is compressed here, so that mutations reach its fields.
bool run_object(std::string_view input) {
  if (const auto unpacked = cluster::unpack(input))
    check_same("bytes", *cluster::unpack(cluster::pack(*unpacked)), *unpacked);
  Result<cluster::Object> object = cluster::decode<cluster::Object>(input);
  if (!object) return false;
  cluster::Memory memory;
  cluster::MemoryLog log(memory, "log");
  const std::string state(input);
  WEIR_CHECK(log.append(0, cluster::to_records(*object, 0, &state)));
  const cluster::ObjectPtr read = cluster::last_object(log).value();
  check_same("objects", cluster::encode(*read), cluster::encode(*object));
  check_same("states", cluster::read_state(log, *read).value(), state);
  const std::string text = cluster::object_as_text({}, *log.last(cluster::kObjects).value()).value();
  for (std::size_t at = 0; at < text.size(); at = text.find('\n', at) + 1)
    check_json(std::string_view(text).substr(at, text.find('\n', at) - at));
  return true;
}

bool run_definitions(std::string_view input) {
  cluster::Declared declared;
  for (Parts parts(input, 4); !parts.empty();) {
    const auto definition = cluster::decode<cluster::Definition>(parts.take());
    if (!definition) return false;
    const std::string again = cluster::encode(*definition);
    check_same("definitions", cluster::encode(cluster::decode<cluster::Definition>(again).value()), again);
    declared.definitions[definition->key] = std::make_shared<cluster::Definition>(*definition);
  }
  const std::vector<mesh::Member> members{{"n"}, {"m", "leaf"}, {"o", "", mesh::Member::State::kDown}};
  for (const auto& [name, spec] : cluster::make_flowgraph(declared, members, kEnd).instances)
    WEIR_CHECK(spec.stage_index < spec.deployment->stages.size());
  return true;
}

bool run_parcel(std::string_view input) {
  mesh::Assembly assembly;
  mesh::Seen seen = mesh::Seen::from_stored(input);
  mesh::read_interest(input);
  bool opened = false;
  for (Parts parts(input); !parts.empty();) {
    const std::optional<mesh::Piece> piece = mesh::Piece::read(parts.take());
    if (!piece) continue;
    std::string parcel(piece->bytes);
    if (!piece->is_whole() && assembly.add(*piece, parcel) != mesh::Assembly::Outcome::kComplete) continue;
    const auto all = mesh::open_parcel(parcel);
    for (const mesh::Carried& carried : all.value_or(std::vector<mesh::Carried>{})) {
      WEIR_CHECK(mqtt::is_valid_topic(carried.message.topic) && carried.message.qos <= 2);
      seen.is_new(carried);
      WEIR_CHECK(!seen.is_new(carried));
      opened = true;
    }
  }
  check_same("marks", mesh::Seen::from_stored(seen.stored()).stored(), seen.stored());
  return opened;
}

bool run_cluster_objects(std::string_view input) {
  constexpr std::array kRuns{run_stage, run_object, run_definitions, run_parcel};
  const unsigned kind = take_byte(input) % kClusterInputs;
  return kRuns[kind](input);
}

// What each stage holds half way through the usual messages, and the chunks that it is given next.
void add_stage_inputs(unsigned choice, bool summarising, Texts& corpus) {
  ClusterNode node;
  std::array<std::vector<cluster::Chunk>, 2> halves{{{{}}, {{}}}};
  for (std::size_t n = 0; n < kHalf + 5; ++n)
    cluster::add_message(halves[n / kHalf].at(0), usual_messages()[n]);
  for (unsigned stage = 0; stage < node.deployment(choice)->stages.size(); ++stage) {
    const std::unique_ptr<cluster::Task> task = node.task(choice, stage);
    task->set_summarising(summarising);
    WEIR_CHECK(task->load({}, {}));
    const auto pass = [&](std::vector<cluster::Chunk>& chunks) {
      for (const cluster::Chunk& chunk : chunks) WEIR_CHECK(task->take(chunk, "n", nullptr));
      chunks = task->take_output();
    };
    pass(halves[0]);
    Texts parts{task->save()};
    for (cluster::Chunk chunk : halves[1]) {
      const std::string bytes = std::exchange(chunk.bytes, {});
      parts.insert(parts.end(), {cluster::encode(chunk), bytes});
    }
    if (stage > 0 || choice == 0)
      corpus.push_back(tagged(kStage, tagged(choice, tagged(stage, join(parts)))));
    if (choice == 0)
      corpus.push_back(tagged(kObject, cluster::encode(cluster::Object{.owner = "n", .chunks = halves[1]})));
    pass(halves[1]);
  }
}

Texts cluster_corpus() {
  Texts corpus;
  for (unsigned choice = 0; choice < std::size(kQueries); ++choice) add_stage_inputs(choice, false, corpus);
  for (const unsigned choice : {0, 1}) add_stage_inputs(choice, true, corpus);

  cluster::Deployment writer = *ClusterNode().deployment(0), reader = *ClusterNode().deployment(12);
  writer.program = reader.program = "";
  reader.reads.push_back({"out"});
  reader.stages.back().layout = {1, {{"m", "leaf"}, {"o"}}, {{"n"}}};
  corpus.push_back(tagged(
      kDefinition,
      join({cluster::encode(cluster::Definition{.key = "w", .is_deployed = true, .deployments = {writer}}),
            cluster::encode(cluster::Definition{.key = "r", .deployments = {reader}})})));

  std::string parcel;
  broker::Delivery delivery;
  delivery.message = broker::share({"a/b", "payload", "", kEnd, kEnd + kHour, 1, true, "n"});
  mesh::add_to_parcel(parcel, delivery);
  corpus.push_back(tagged(kParcel, join(mesh::cut_parcel("n", kEnd, 1, parcel))));
  corpus.push_back(tagged(kObject, cluster::pack(parcel)));
  return corpus;
}

}  // namespace

std::vector<Target> rule_targets() {
  return {{"sql", run_sql, sql_corpus},
          {"rule_state", run_rule_state, rule_state_corpus},
          {"cluster_objects", run_cluster_objects, cluster_corpus}};
}

}  // namespace weir::fuzz
