// Program::apply: an edit is planned whole in a draft, and only then takes effect.
#include "base/text.h"
#include "dataflow/program.h"

namespace weir::dataflow {

using sql::ObjectKind;

class Program::Draft {
 public:
  Draft(Program& program, const Edit& edit, bool fills_tables = true)
      : program_(program), edit_(edit), fills_tables_(fills_tables) {}

  Result<void> plan() {
    for (const Edit::Put& put : edit_.puts)
      items_[object_key(put.statement->object, put.statement->name.text)].put = put;
    WEIR_TRY(add_users());
    if (std::any_of(items_.begin(), items_.end(),
                    [](const auto& item) { return item.second.kind() != ObjectKind::Rule; }) ||
        !edit_.drops.empty() || edit_.user_operators) {
      WEIR_TRY(draft_catalog());
    }
    WEIR_TRY(plan_each(ObjectKind::Function));
    WEIR_TRY(plan_tables());
    WEIR_TRY(plan_each(ObjectKind::Stream));
    WEIR_TRY(plan_each(ObjectKind::Rule));
    return edit_.restoring ? Result<void>{} : check_loops();
  }

  std::vector<Change> commit() {
    std::vector<Change> changes;
    if (catalog_) program_.catalog_ = std::move(*catalog_);
    for (const std::string& key : edit_.drops) {
      const Object& object = program_.objects_.at(key);
      changes.push_back({object.kind, object.name, Change::Result::Dropped, std::nullopt});
      retire(key);
    }
    for (const ObjectKind kind :
         {ObjectKind::Function, ObjectKind::Table, ObjectKind::Stream, ObjectKind::Rule}) {
      for (auto& [key, item] : items_) {
        if (item.kind() == kind) changes.push_back(install(key, item));
      }
    }
    return changes;
  }

 private:
  struct Item {
    Edit::Put put;
    bool is_user = false;  // Planned again only because something that it uses has changed.
    std::set<std::string> uses;
    std::unique_ptr<Flow> flow;

    ObjectKind kind() const { return put.statement->object; }
    const std::string& name() const { return put.statement->name.text; }
    plan::Definition definition() const { return {put.script->text, *put.statement}; }
  };

  const plan::Catalog& catalog() const { return catalog_ ? *catalog_ : program_.catalog_; }
  bool is_dropped(const std::string& key) const { return dropped_.contains(key); }
  static Failure refuse(const Item& item, const Error& error) {
    if (!item.is_user) return Failure(item.put.script->locate(error));
    return Failure(Error{fmt::format("{} would no longer work: {}", item.put.script->origin, error.message),
                         Span{}, error.hint});
  }

  Result<void> add_users() {
    std::vector<std::string> changed = edit_.drops;
    for (const auto& [key, item] : items_) changed.push_back(key);
    for (const auto& [name, declared] : program_.user_operators()) {
      const custom::Declarations& fresh =
          edit_.user_operators ? *edit_.user_operators : program_.user_operators();
      if (!fresh.contains(name) || fresh.at(name) != declared) changed.push_back("operator " + name);
    }
    while (!changed.empty()) {
      const std::string key = std::move(changed.back());
      changed.pop_back();
      const auto users = program_.users_.find(key);
      if (users == program_.users_.end()) continue;
      for (const std::string& user : users->second) {
        if (items_.contains(user) || is_dropped(user)) continue;
        if (is_dropped(key))
          return fail_at(
              {}, fmt::format("{} is used by {}", key, user),
              "drop that first; a server that will not start without it needs it put back for that");
        const Object& object = program_.objects_.at(user);
        const Script& script = scripts_.emplace_back(WEIR_TRY(Script::parse(object.sql, user)));
        items_[user] = {{&script, &script.statements.front(), object.file}, true};
        changed.push_back(user);
      }
    }
    return {};
  }

  Result<void> draft_catalog() {
    plan::Catalog& catalog = catalog_.emplace(program_.catalog_);
    if (edit_.user_operators) catalog.user_operators = *edit_.user_operators;
    const auto erase = [&](ObjectKind kind, const std::string& name) {
      if (kind == ObjectKind::Stream) catalog.streams.erase(name);
      if (kind == ObjectKind::Table) catalog.tables.erase(name);
      if (kind == ObjectKind::Function) catalog.functions.erase(name);
    };
    for (const std::string& key : edit_.drops)
      erase(program_.objects_.at(key).kind, to_lower(program_.objects_.at(key).name));
    for (const auto& [key, item] : items_) {
      const std::string name = to_lower(item.name());
      erase(item.kind(), name);
      if (item.kind() == ObjectKind::Stream)
        catalog.streams[name] = std::make_shared<plan::Definition>(item.definition());
      if (item.kind() == ObjectKind::Function)
        catalog.functions[name] = std::make_shared<plan::Definition>(item.definition());
    }
    for (const auto& [key, item] : items_) {
      const std::string name = to_lower(item.name());
      if ((item.kind() == ObjectKind::Table && catalog.streams.contains(name)) ||
          (item.kind() == ObjectKind::Stream && catalog.tables.contains(name))) {
        return refuse(item, {"a stream and a table cannot share a name", item.put.statement->name.span, {}});
      }
    }
    return {};
  }

  Result<void> plan_each(ObjectKind kind) {
    for (auto& [key, item] : items_) {
      if (item.kind() != kind) continue;
      if (const Result<void> planned = plan_item(item); !planned) return refuse(item, planned.error());
    }
    return {};
  }

  // A table may be built on another, in any order of names, so those that fail are tried again while others
  // succeed.
  Result<void> plan_tables() {
    while (true) {
      Result<void> outcome;
      bool progressed = false;
      for (auto& [key, item] : items_) {
        if (item.kind() != ObjectKind::Table || item.flow) continue;
        const Result<void> planned = plan_item(item);
        progressed |= planned.has_value();
        if (!planned && outcome) outcome = refuse(item, planned.error());
      }
      if (outcome || !progressed) return outcome;
    }
  }

  Result<void> plan_item(Item& item) {
    constexpr std::size_t kMaxNameBytes = 255;
    if (item.name().size() > kMaxNameBytes)
      return fail_at(item.put.statement->name.span, fmt::format("a name may have {} bytes", kMaxNameBytes));
    if (item.kind() == ObjectKind::Function) {
      item.uses = WEIR_TRY(plan::check_function(item.definition(), catalog()));
      return {};
    }
    const ProgramOptions& options = program_.options_;
    plan::Plan plan = WEIR_TRY(plan::plan_statement(item.definition(), catalog(), options.planning));
    item.uses = std::exchange(plan.uses, {});
    const Flow::Kind kind = item.kind() == ObjectKind::Stream ? Flow::Kind::Query
                            : item.kind() == ObjectKind::Rule ? Flow::Kind::Rule
                                                              : Flow::Kind::Table;
    const bool trusted = !item.put.file.empty();
    if (options.check_plan && !edit_.restoring) WEIR_TRY(options.check_plan(plan, kind, trusted));
    if (kind == Flow::Kind::Query) return {};
    auto flow =
        std::make_unique<Flow>(kind, item.name(), std::move(plan), program_.engine_, options.with_json);
    if (kind == Flow::Kind::Table) {
      if (fills_tables_ && (!edit_.restoring || !flow->reads(plan::Source::Kind::File)))
        WEIR_TRY(program_.read_files(*flow, trusted));
      catalog_->tables[to_lower(item.name())] = {
          std::static_pointer_cast<operators::Table>(flow->plan().nodes.back().op), flow->plan().columns};
    }
    flow->elsewhere = options.runs_elsewhere && options.runs_elsewhere(*flow);
    item.flow = std::move(flow);
    return {};
  }

  Result<void> check_loops() {
    std::vector<const Flow*> leaving, coming;
    const auto leaves = [&](const std::string& key) {
      const auto old = program_.objects_.find(key);
      if (old != program_.objects_.end() && old->second.flow) leaving.push_back(old->second.flow.get());
    };
    for (const std::string& key : edit_.drops) leaves(key);
    for (const auto& [key, item] : items_) {
      leaves(key);
      if (item.flow) coming.push_back(item.flow.get());
    }
    RuleGraph& graph = program_.engine_.graph();
    const auto swap = [&](const std::vector<const Flow*>& out, const std::vector<const Flow*>& in) {
      for (const Flow* flow : out) graph.remove(*flow);
      for (const Flow* flow : in) graph.add(*flow);
    };
    swap(leaving, coming);
    Result<void> outcome = find_loop(graph);
    swap(coming, leaving);
    return outcome;
  }

  Result<void> find_loop(const RuleGraph& graph) const {
    for (const auto& [key, item] : items_) {
      const std::vector<const Flow*> loop =
          item.flow ? graph.certain_loop(*item.flow) : std::vector<const Flow*>{};
      if (loop.empty()) continue;
      std::string path = item.name();
      for (const Flow* flow : loop) path += " -> " + flow->name();
      return refuse(item, {"this makes a loop of rules that feed each other: " + path,
                           item.flow->plan().sinks.front().span,
                           "publish to a topic that the rule's input does not match"});
    }
    return {};
  }

  void retire(const std::string& key) {
    const auto old = program_.objects_.find(key);
    if (old == program_.objects_.end()) return;
    if (old->second.flow) program_.engine_.remove(*old->second.flow);
    for (const std::string& used : old->second.uses) {
      if (program_.users_[used].erase(key) > 0 && program_.users_[used].empty()) program_.users_.erase(used);
    }
    program_.objects_.erase(old);
  }

  Change install(const std::string& key, Item& item) {
    Change change{item.kind(), item.name(), Change::Result::Created, std::nullopt};
    if (const auto old = program_.objects_.find(key); old != program_.objects_.end()) {
      change.result = Change::Result::Replaced;
      if (Flow* before = old->second.flow.get()) {
        item.flow->paused = before->paused;
        if (before->stateful() && before->reads(plan::Source::Kind::Topic)) {
          change.kept_state = before->plan().state_signature() == item.flow->plan().state_signature() &&
                              item.flow->load(before->save());
        }
      }
    }
    // The new flow joins before the old one leaves, so the sources that they share keep their clocks.
    if (item.flow) program_.engine_.add(*item.flow);
    retire(key);

    for (const std::string& used : item.uses) program_.users_[used].insert(key);
    const Span span = item.put.statement->span;
    program_.objects_[key] = {item.kind(),
                              item.name(),
                              item.put.script->text->substr(span.offset, span.length),
                              item.put.file,
                              {item.uses.begin(), item.uses.end()},
                              std::move(item.flow)};
    if (Flow* flow = program_.objects_[key].flow.get()) program_.engine_.start(*flow);
    return change;
  }

  Program& program_;
  const Edit& edit_;
  bool fills_tables_;
  const std::set<std::string> dropped_{edit_.drops.begin(), edit_.drops.end()};
  std::list<Script> scripts_;
  std::map<std::string, Item> items_;
  std::optional<plan::Catalog> catalog_;  // A copy, unless only rules are created.
};

Result<std::vector<Change>> Program::apply(const Edit& edit) {
  Draft draft(*this, edit);
  WEIR_TRY(draft.plan());
  return draft.commit();
}

Result<void> Program::check(const Edit& edit) { return Draft(*this, edit, false).plan(); }

}  // namespace weir::dataflow
